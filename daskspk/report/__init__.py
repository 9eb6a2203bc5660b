"""From a cube to tables, plots and a page."""

from daskspk.report.page import write_report
from daskspk.report.plots import plot_along, plot_det, plot_heat_map, plot_snr
from daskspk.report.quality import plot_quality

__all__ = ["plot_along", "plot_det", "plot_heat_map", "plot_quality", "plot_snr", "write_report"]
