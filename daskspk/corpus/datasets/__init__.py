"""The public data sets that `daskspk fetch` knows, and getting them."""
