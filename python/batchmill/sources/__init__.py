"""Sources: rows that can be read by number."""
