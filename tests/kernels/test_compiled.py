import os
import subprocess
import sys

import numpy as np
import pytest

from daskspk import simd
from daskspk.models._compression import compress_sums


@pytest.mark.parametrize("seed", range(12))
def test_products_agree_with_numpy_for_any_shape(seed):
    random = np.random.default_rng(seed)
    rows, depth, columns = random.integers(1, [45, 70, 40])
    left, right = random.normal(size=(rows, depth)), random.normal(size=(columns, depth))
    ours, theirs = simd.padded(left), simd.padded(right)
    found = [np.full((rows + 1, simd.whole(columns)), np.nan, np.float32) for _ in range(3)]
    simd.multiply(ours, simd.padded(right.T), found[0])
    simd.multiply_panels(ours, simd.panels(theirs), found[1])
    simd.inner(ours, theirs, found[2])
    for each in found:
        np.testing.assert_allclose(each[:rows, :columns], left @ right.T, atol=2e-5)
        assert np.isnan(each[rows]).all()
    assert simd.energy(ours[0]) == pytest.approx(left[0] @ left[0], rel=1e-5)
    assert ours.ctypes.data % 64 == 0


@pytest.mark.parametrize("exponent", [0.05, 0.15, 1.0])
def test_compiled_powers_agree_with_numpy_over_many_decades(exponent, random):
    powers = np.float32(10 ** random.uniform(-9, 9, (50, 37)))
    powers[0] = 0
    compress_sums(powers, noise := powers[1] / 1e3, exponent, found := np.empty_like(powers))
    truth = (powers + noise.astype(float)) ** exponent
    np.testing.assert_allclose(found, truth / np.linalg.norm(truth, axis=1)[:, None], rtol=2e-5)


def test_of_processes_that_start_together_only_one_compiles(tmp_path):
    """Each is ready before any starts. Without a lock, all three would compile."""
    script = """
import sys, numpy as np
from daskspk.simd import _transpose as loop, panels
loop._compiled.targetctx.refresh()
print(flush=True), sys.stdin.read()
panels(np.ones((3, 3), np.float32))
print(loop._compiled.stats.cache_misses.total())
"""
    options = {"env": os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}, "text": True}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    runs = [subprocess.Popen([sys.executable, "-c", script], **pipes, **options) for _ in range(3)]
    for run in runs:
        run.stdout.readline()
    for run in runs:
        run.stdin.close()
    compiled = []
    for run in runs:
        with run:
            compiled.append(int(run.stdout.read()))
    assert sorted(compiled) == [0, 0, 1]
