"""The frames that pandas keeps in HDF5 files."""
