"""daskspk against the fastest peer of each stage, on one thread, in one run."""
