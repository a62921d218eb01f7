"""Rows of arrays, whatever their format: each describes its files in the terms of `tables`."""
