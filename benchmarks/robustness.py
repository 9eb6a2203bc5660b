"""`robust` against the best system of the papers: python -m benchmarks.robustness [CASE...]

All systems run on the first seed, and the papers' best three on the other two.
"""

import sys
from pathlib import Path

import numpy as np

import daskspk
from daskspk.settings.loading import read_toml

ROOT = Path(__file__).parent.parent
OURS, SNRS, SEEDS = ["gmm-vts", "exemplar", "pitch", "robust"], [0, 5, 10], [0, 1, 2]
CASES = {
    "verification": ("an4-verification", {}),
    "identification": ("an4-identification", {}),
    "chapters": ("librispeech-verification", {}),
    "telephone": ("an4-verification", {"channel": {"test": "telephone"}}),
}


def experiment(case):
    name, changes = CASES[case]
    config = read_toml(ROOT / f"configs/{name}.toml") | changes
    corpus, noise = config["corpus"], config["noise"]
    for table in (corpus, noise):
        table["path"] = str(ROOT / "configs" / table["path"])
    corpus["background"] = [str(ROOT / "configs" / path) for path in corpus.get("background", [])]
    noise["snr"] = SNRS
    return config


def errors(cube, end=""):
    """In percent, averaged over the noisy cells."""
    if cube.task == "verification":
        return 100 * cube[f"eer_mean{end}"]
    return 100 - 100 * cube["accuracy_mean" + {"_low": "_high", "_high": "_low", "": ""}[end]]


def report(case):
    config, out = experiment(case), f"results/robustness-{case}"
    papers = [name for name in config["systems"] if name not in OURS]
    first = errors(daskspk.evaluate(config, systems=papers, out=f"{out}-papers"))
    best = first.sortby(first).system.values[:3].tolist()
    cube = daskspk.evaluate(config | {"seed": SEEDS}, systems=best + OURS, out=out)
    mean, low, high = (errors(cube, end).mean("seed") for end in ("", "_low", "_high"))
    clean = cube.sel(snr=np.inf).isel(noise=0).mean("seed")
    clean = 100 * (clean.eer if cube.task == "verification" else 1 - clean.accuracy)
    print(f"\n{case}\n\n| System | Clean | Noisy | Interval |\n|" + " --- |" * 4)
    for name, *row in zip(cube.system.values, clean, mean, low, high, strict=True):
        print("| `{}` | {:.1f} | {:.1f} | {:.1f} to {:.1f} |".format(name, *map(float, row)))
    ours = cube.sel(system="robust")
    print(
        f"\nRatio to the best: {float(mean.sel(system='robust') / mean.sel(system=best).min()):.2f}"
    )
    loss = (ours.cllr - ours.min_cllr).mean("seed")
    print(
        f"Cllr less minCllr: {float((ours.cllr_pooled - ours.min_cllr_pooled).mean()):.3f} pooled"
    )
    print(f"and {float(loss.max()):.3f} in the worst cell", flush=True)


if __name__ == "__main__":
    for each in sys.argv[1:] or CASES:
        report(each)
