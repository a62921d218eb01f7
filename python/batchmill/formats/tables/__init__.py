"""Parquet and Arrow, and the folders in which such files are kept."""
