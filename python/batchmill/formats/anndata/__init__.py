"""AnnData's cells, in .h5ad files or in Zarr stores."""
