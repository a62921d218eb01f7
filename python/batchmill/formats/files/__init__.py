"""Folders with a file for each row."""
