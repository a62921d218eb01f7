"""Columns of nested values that may be missing, whatever their format."""
