"""Where scores meet labels: the trials, and the figures of each cell."""
