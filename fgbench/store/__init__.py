"""The zarr store of a sweep's results."""
