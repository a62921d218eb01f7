"""Files as bytes: finding them, reading their metadata, and the index cache."""
