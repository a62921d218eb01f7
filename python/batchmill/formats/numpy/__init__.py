"""NumPy's files, and its arrays inside pickles."""
