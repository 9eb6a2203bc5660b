"""From a cube to tables, plots and a page."""

from daskspk.report.page import write_report
from daskspk.report.plots import plot_along, plot_det, plot_heat_map, plot_snr

__all__ = ["plot_along", "plot_det", "plot_heat_map", "plot_snr", "write_report"]
