"""A folder for each format, which describes its files as records or as arrays."""
