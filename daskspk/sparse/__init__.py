"""Sparse coding and dictionary learning. Frames and atoms are rows."""

from daskspk.sparse.convex import lasso
from daskspk.sparse.greedy import omp
from daskspk.sparse.learning import ksvd

__all__ = ["ksvd", "lasso", "omp"]
