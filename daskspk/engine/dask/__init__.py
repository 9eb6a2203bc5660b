"""Running nodes on Dask workers, and reaching a cluster."""
