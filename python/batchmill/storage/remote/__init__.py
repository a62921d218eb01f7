"""Objects in buckets and on web servers."""
