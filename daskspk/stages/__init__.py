"""What each node of an experiment does: read from the store, call a kernel, return arrays."""
