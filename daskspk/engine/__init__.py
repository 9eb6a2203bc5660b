"""From nodes to a Dask graph to the cube, and reaching a cluster."""
