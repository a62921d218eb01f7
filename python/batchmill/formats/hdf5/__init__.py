"""HDF5 files. h5py reads their metadata, and the core their chunks."""
