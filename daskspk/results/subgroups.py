"""Which trials belong to each value, or each band, of a metadata column."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from daskspk.arrays import Array
from daskspk.errors import DaskspkError, unknown
from daskspk.results.raw import RawScores

type Bins = int | Sequence[float] | None

MAX_GROUPS = 100
MAX_VALUES = 6  # a column with more numbers than this is cut into bands
AGES = (18, 30, 45, 60)
BANDS = 3


@dataclass(frozen=True)
class Subgroups:
    labels: list[str]
    members: dict[str, Array]  # the group of each test, of each model, or of both; -1 for none

    @classmethod
    def of(cls, raw: RawScores, by: str, bins: Bins = None) -> Subgroups:
        """What describes a speaker picks both sides of a trial; anything else picks its test.

        Impostors of another gender are easy, so a group's rates would depend on its size otherwise.
        """
        name, sides = _column(raw, by)
        values = pd.Series(np.concatenate([raw.column(side, name) for side in sides]))
        labels, codes = _coded(values.replace("", None), name, bins)
        ends = np.cumsum([raw.group.sizes[side] for side in sides])[:-1]
        members = dict(zip(sides, np.split(codes, ends), strict=True))
        if len(sides) > 1:
            test, model = (members[side][raw.sides[side]] for side in sides)
            same = test == model
            if name == "speaker" or not same[raw.is_target].all() or not same[~raw.is_target].any():
                return cls.of(raw, f"test_{name}", bins)
        if not 0 < len(labels) <= MAX_GROUPS:
            raise DaskspkError(
                f"{by} has {len(labels):,} values, and a breakdown takes 1 to {MAX_GROUPS}; "
                "choose another column, or group the rows of `daskspk.trials` yourself"
            )
        return cls(labels, members)

    def of_trials(self, raw: RawScores) -> Array:
        """Each trial's group, or -1."""
        first, *others = (own[raw.sides[side]] for side, own in self.members.items())
        return np.where(first == others[0], first, -1) if others else first


def _column(raw: RawScores, by: str) -> tuple[str, list[str]]:
    """Its name, and the sides that have it."""
    known = {side: raw.columns(side) for side in ("test", "model")}
    by = by.lower()
    if sides := [side for side, names in known.items() if by in names]:
        return by, sides
    side, _, name = by.partition("_")
    if name in known.get(side, ()):
        return name, [side]
    hint = "" if "duration" in known["test"] else (
        "\n  These results have no metadata. Run the experiment again to add the corpus's columns, "
        "and each test's duration and estimated_snr."
    )  # fmt: skip
    raise DaskspkError(unknown("column", by, [n for n in known["test"] if n != "id"]) + hint)


def _coded(values: pd.Series, name: str, bins: Bins) -> tuple[list[str], Array]:
    numbers = pd.to_numeric(values, errors="coerce")
    is_numeric = numbers.count() > 0.9 * values.count() and name not in ("speaker", "recording")
    if bins is not None and not is_numeric:
        raise DaskspkError(f"{name} does not hold numbers, so cannot be cut into bins")
    if bins is None and not (is_numeric and numbers.nunique() > MAX_VALUES):
        codes, labels = pd.factorize(numbers if is_numeric else values, sort=True)
        return [f"{each:g}" if is_numeric else each for each in labels], codes
    bins = (AGES if name == "age" else BANDS) if bins is None else bins
    if isinstance(bins, int):
        if not 2 <= bins <= MAX_GROUPS:
            raise DaskspkError(f"the number of bins must be 2 to {MAX_GROUPS}")
        bins = [float(f"{q:.3g}") for q in numbers.quantile(np.arange(1, bins) / bins)]
    edges = np.unique(np.r_[-np.inf, bins, np.inf])
    codes, used = pd.factorize(pd.cut(numbers, edges, right=False, labels=False), sort=True)
    bands = [_band(*ends) for ends in pairwise(edges)]
    return [bands[int(place)] for place in used], codes


def _band(low: float, high: float) -> str:
    """
    >>> _band(-np.inf, 18), _band(18, 30), _band(60, np.inf)
    ('under 18', '18 to 30', '60 or more')
    """
    if low == -np.inf:
        return f"under {high:g}"
    return f"{low:g} to {high:g}" if high < np.inf else f"{low:g} or more"
