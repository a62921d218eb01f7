"""What every other folder may use: argument checks, messages, hashes, threads and progress."""
