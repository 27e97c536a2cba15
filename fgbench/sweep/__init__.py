"""From a workflow to batches on Dask workers, and from their results to the store."""
