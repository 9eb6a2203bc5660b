"""The fusions against the papers' best: python -m benchmarks.robustness SET [SET-UP...]

SET is "tuning" or "untouched". Each takes about two hours on two cores, and resumes.
"""

import sys
from pathlib import Path

import numpy as np

import daskspk
from benchmarks.setups import set_ups
from daskspk.metrics.intervals import differences
from daskspk.report.figures import Figures
from daskspk.store.results import open_results
from daskspk.systems.recipes import RECIPES

FOLDER = Path("results/robustness")
FUSIONS = ["robust", "robust-neural"]
MEMBERS = [
    "gmm-vts",
    "exemplar",
    "x-vector",
    "whisper-plda",
    "mmse-tvs",
    "mmse-tvs-plain",
    "sparse-b",
]
PAPERS = [name for name, recipe in RECIPES.items() if recipe.printed]
PLAIN = {
    f"{name}-plain": {"base": name, "mfcc": {"normalise": "none"}}
    for name in PAPERS
    if not name.startswith("sparse")
}
IN_SUITE = ["sparse-b", "nne", "nne-plain", "mmse-tvs", "mmse-tvs-plain"]


class Errors:
    """One set-up's EER or identification error, in percent."""

    def __init__(self, out):
        self.cube = daskspk.open_cube(out)
        self.figures = Figures(self.cube, None, open_results(out, "draws"))
        self.places = {name: place for place, name in enumerate(self.figures.systems)}

    def of(self, cells):
        """By system: the mean over the cells, and that in each draw."""
        found = self.figures.by_seed(cells), self.figures.draws(cells)
        return [100 * (1 - each if self.figures.metric.sign < 0 else each) for each in found]

    def best(self, cells, among):
        return min(set(among) & set(self.places), key=lambda n: self.of(cells)[0][self.places[n]])

    def shown(self, name, cells):
        values, draws = (each[[self.places[name]]] for each in self.of(cells))
        low, high = np.ravel(differences(values, draws, self.figures.speakers)[:2])
        return f"{values.item():.1f} ({max(low, 0):.1f}–{high:.1f})"

    def against(self, name, other, cells):
        """The ratio of two systems' errors, and the paired interval of their difference."""
        (values, draws), (i, j) = self.of(cells), (self.places[name], self.places[other])
        gaps = (each[[i]] - each[[j]] for each in (values, draws))
        low, high = np.ravel(differences(*gaps, self.figures.speakers)[:2])
        ratio = f"{values[i, 0] / values[j, 0]:.2f}" if values[j, 0] else "-"
        return f"{values[i, 0]:.1f}; {ratio}× ({low:+.1f} to {high:+.1f})"


def report(case, errors):
    cells, papers = errors.figures.cells, [*PAPERS, *PLAIN]
    groups = {"clean": [c for c in cells if not c.snr], "noise": [c for c in cells if c.snr]}
    for family, own in (errors.figures.families if case == "suite" else groups).items():
        best, member = errors.best(own, papers), errors.best(own, MEMBERS)
        ours = [errors.against(name, best, own) for name in FUSIONS]
        singles = [f"`{name}` {errors.shown(name, own)}" for name in (best, member)]
        print(f"| {case}, {family} | {' | '.join(singles + ours)} |")
    fused = errors.cube.sel(system=FUSIONS).isel(channel=0, duration=-1, missing_dims="ignore")
    pooled, worst = fused.cllr_pooled - fused.min_cllr_pooled, fused.cllr - fused.min_cllr
    losses = zip(pooled.values, worst.max(["noise", "snr"]).values, strict=True)
    print(f"| {case}, Cllr less minCllr: pooled, worst cell | | |", end="")
    print(*(f" {a:.2f}, {b:.2f} |" for a, b in losses), sep="", flush=True)


def main(name, *chosen):
    cases = set_ups(name, folder := FOLDER / name)
    cases = {case: cases[case] for case in chosen} or cases
    for case, config in cases.items():
        systems = [*(IN_SUITE if case == "suite" else [*PAPERS, *PLAIN]), *FUSIONS]
        systems += MEMBERS[: 4 if config["task"] == "verification" else 3]
        config |= {"systems": systems, "system": PLAIN}
        daskspk.evaluate(config, out=folder / case, store=FOLDER / "store")
    print("| Set-up | Best of the papers | Best member | `robust` | `robust-neural` |")
    print("|" + " --- |" * 5)
    for case in cases:
        report(case, Errors(folder / case))


if __name__ == "__main__":
    main(*sys.argv[1:])
