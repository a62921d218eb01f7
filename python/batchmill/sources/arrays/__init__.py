"""HDF5, pandas, NumPy and torch files: each reader describes its file in the terms of `tables`."""
