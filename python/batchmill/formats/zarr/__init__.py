"""Zarr stores, in versions 2 and 3."""
