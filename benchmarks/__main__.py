"""python -m benchmarks [ROW...]"""

import os
import sys

# Before NumPy loads. The first two, where a machine sets them, halve the speed of BLAS.
for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    os.environ.pop(name, None)
for name in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ[name] = "1"


def main(wanted):
    from benchmarks import (
        acoustic,
        chain,
        coding,
        degradations,
        enhancers,
        real_time,
        scoring,
        verifying,
    )
    from benchmarks.timing import gemm_rate

    modules = coding, enhancers, acoustic, scoring, real_time, chain, degradations, verifying
    groups = {name: rows for module in modules for name, rows in module.ROWS.items()}
    if unknown := set(wanted) - set(groups):
        sys.exit(f"unknown rows {sorted(unknown)}; choose from {', '.join(groups)}")
    print(f"float32 GEMM: {gemm_rate() / 1e9:.0f} GFLOP/s on one core\n")
    headings = "Stage | Ours | Peer | Its time | Ratio | Target | Equal quality | Of GEMM"
    print(f"| {headings} |\n|" + " --- |" * 8)
    equal = True
    for name in wanted or groups:
        for row in groups[name]():
            print(row, flush=True)
            equal &= row.equal
    sys.exit(not equal)


main(sys.argv[1:])
