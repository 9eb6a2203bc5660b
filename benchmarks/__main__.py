"""python -m benchmarks ROW..."""

import os
import sys
from importlib import import_module

# Before NumPy loads. The first two, where a machine sets them, halve the speed of BLAS.
for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    os.environ.pop(name, None)
for name in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ[name] = "1"


def main(wanted):
    from benchmarks.timing import HEADINGS, header

    modules = "coding enhancers acoustic scoring real_time chain degradations verifying releases"
    groups = {}
    for module in modules.split():
        groups |= import_module(f"benchmarks.{module}").ROWS
    if not wanted or set(wanted) - set(groups):
        sys.exit(f"choose from {', '.join(groups)}")
    print(header(*HEADINGS))
    equal = True
    for name in wanted:
        for row in groups[name]():
            print(row, flush=True)
            equal &= row.equal
    sys.exit(not equal)


main(sys.argv[1:])
