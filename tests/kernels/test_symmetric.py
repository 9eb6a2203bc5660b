import numpy as np
import pytest
from scipy.linalg import cho_factor, cho_solve
from scipy.stats import ortho_group

from daskspk.models import symmetric


def packed(matrices):
    out = np.empty((len(matrices), symmetric.packed_size(matrices.shape[1])), np.float32)
    symmetric.pack(np.float32(matrices), out)
    return out


@pytest.mark.parametrize("size", [1, 2, 47, 48, 49, 96, 130])
def test_solutions_inverses_and_roots_agree_with_float64(size, random):
    halves = random.normal(size=(3, size, size + 5))
    matrices, rows = halves @ halves.mT, random.standard_normal((3, 4, size), np.float32)
    triangles = packed(matrices)
    triangles.flags.writeable = False  # as Dask delivers partial sums
    truth = np.linalg.inv(matrices + 2 * np.eye(size))

    factors = symmetric.Factors.of(triangles, ridge=2)
    np.testing.assert_allclose(factors.solve(rows), rows @ truth, atol=1e-5)
    np.testing.assert_allclose(factors.into_inverses(), truth, atol=3e-6)
    root = symmetric.root(triangles[0])
    np.testing.assert_allclose(root, np.linalg.cholesky(matrices[0]), atol=1e-3)


def test_packing_takes_the_upper_rows_and_adds_an_outer_product():
    matrix, out = np.float32([[[1, 2], [-9, 3]]]), np.empty((1, 3), np.float32)
    symmetric.pack(matrix, out, outer=np.float32([[10, 20]]))
    assert out.tolist() == [[101, 202, 403]]


@pytest.mark.parametrize("condition", [1e2, 1e4, 1e6])
def test_ill_conditioned_matrices_lose_little_more_than_with_lapack(condition, random):
    basis = ortho_group.rvs(200, random_state=random)
    matrix = np.float32(basis * np.geomspace(1, condition, 200) @ basis.T)
    matrix = np.triu(matrix) + np.triu(matrix, 1).T
    truth, identity = np.linalg.inv(matrix.astype(float)), np.eye(200, dtype=np.float32)
    allowed = 3 * np.linalg.norm(cho_solve(cho_factor(matrix), identity) - truth)

    factors = symmetric.Factors.of(packed(matrix[None]), ridge=0)
    assert np.linalg.norm(factors.solve(identity[None])[0] - truth) < allowed
    assert np.linalg.norm(factors.into_inverses()[0] - truth) < allowed


@pytest.mark.parametrize("row", [0, 59])
def test_one_indefinite_matrix_in_a_stack_is_refused(row):
    matrices = np.tile(np.eye(60), (3, 1, 1))
    matrices[2, row, row] = -1
    with pytest.raises(np.linalg.LinAlgError):
        symmetric.Factors.of(packed(matrices), ridge=0.5)
