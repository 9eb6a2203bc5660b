"""Measure the tables of docs/speed.md, and write them there: python -m benchmarks.page [TABLE...]

Each lies between `<!-- NAME -->` and `<!-- end -->`, and says what machine it is from.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent
PAGE = ROOT / "docs/speed.md"
ON_SPEECH = "lasso omp ksvd rpca mfcc gmm ivector gmm-scoring"
# Each table's command, after `python -m`.
TABLES = {
    "kernels": f"benchmarks {ON_SPEECH} plda metrics",
    "wideband": f"benchmarks {ON_SPEECH}",
    "chain": "benchmarks chain workers",
    "degradations": "benchmarks degradations stoi",
    "grids": "benchmarks grids",
    "release": "benchmarks small large",
    "real-time": "benchmarks enhancers robust",
    "verifying": "benchmarks verify",
    "networks": "benchmarks.networks",
    "voxceleb": "benchmarks.voxceleb",
    "queries": "benchmarks.queries",
    "commands": "benchmarks.commands",
    "scale": "benchmarks.scale wang:0.1 wang:1",
    "other-sizes": "benchmarks.scale nust:0.01 he:1 he-b:1",
    "replay": "benchmarks.replay",
}
VARIABLES = {"wideband": {"CORPUS": str(ROOT / "data/librispeech"), "RATE": "16000"}}
ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1"}


def output(*arguments, variables):
    """Where a machine sets these two, they halve the speed of BLAS."""
    slowing = "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"
    kept = {name: value for name, value in os.environ.items() if name not in slowing}
    options = {"env": kept | variables, "cwd": ROOT, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, *arguments], **options) as process:
        lines = [print(line, end="", flush=True) or line for line in process.stdout]
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, arguments)
    return "".join(lines).strip()


def machine():
    processor = Path("/proc/cpuinfo").read_text()
    name = re.sub(r"\((R|TM)\)| Processor| @.*", "", re.search("model name.*: (.*)", processor)[1])
    script = "from benchmarks.timing import gemm_rate; print(round(gemm_rate() / 1e9))"
    rate = output("-c", script, variables=ONE_THREAD)
    return f"*{name}, {'AVX-512' if 'avx512f' in processor else 'AVX2'}, {rate} GFLOP/s a core.*"


def with_table(page, name, table):
    found, count = re.subn(
        f"(?s)(<!-- {name} -->).*?(<!-- end -->)", lambda m: f"{m[1]}\n\n{table}\n\n{m[2]}", page
    )
    if count != 1:
        sys.exit(f"{PAGE} needs one place for the table {name}")
    return found


def main(*names):
    if unknown := set(names) - set(TABLES):
        sys.exit(f"unknown tables {sorted(unknown)}; choose from {', '.join(TABLES)}")
    for name in names or TABLES:
        table = output("-m", *TABLES[name].split(), variables=VARIABLES.get(name, {}))
        PAGE.write_text(with_table(PAGE.read_text(), name, f"{table}\n\n{machine()}"))


if __name__ == "__main__":
    main(*sys.argv[1:])
