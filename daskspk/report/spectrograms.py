"""A picture of what an enhancer took from a spectrogram, and what it left."""

from collections.abc import Mapping
from pathlib import Path

import librosa.display
import numpy as np
from matplotlib.figure import Figure

from daskspk.arrays import Array
from daskspk.errors import DaskspkError
from daskspk.features.spectra import Analysis

RANGE = 70  # dB
MAX_COLUMNS = 2000


def draw_parts(panels: Mapping[str, Array], analysis: Analysis, path: Path) -> None:
    """(frames, bins) magnitudes, one above the other, on one scale."""
    figure = Figure(figsize=(8, 2.3 * len(panels)), layout="constrained")
    axes, peak = figure.subplots(len(panels), sharex=True), max(m.max() for m in panels.values())
    for axis, (title, magnitudes) in zip(axes, panels.items(), strict=True):
        step = len(magnitudes) // MAX_COLUMNS + 1
        levels = 20 * np.log10(magnitudes[::step].T / peak + 1e-9)
        image = librosa.display.specshow(
            levels, sr=analysis.rate, hop_length=analysis.hop * step, x_axis="time", y_axis="hz",
            ax=axis, cmap="magma", vmin=-RANGE, vmax=0, rasterized=True,
        )  # fmt: skip
        axis.set_title(title)
        axis.label_outer()
    figure.colorbar(image, ax=axes, label="dB")
    try:
        figure.savefig(path, dpi=120)
    except ValueError as error:
        raise DaskspkError(f"cannot save {path}: {error}") from None
