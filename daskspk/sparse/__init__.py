"""Sparse coding and dictionary learning. Frames and atoms are rows."""

from daskspk.sparse.ksvd import ksvd
from daskspk.sparse.lasso import lasso
from daskspk.sparse.omp import omp

__all__ = ["ksvd", "lasso", "omp"]
