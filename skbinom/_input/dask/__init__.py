"""Tables that stay on Dask's workers."""
