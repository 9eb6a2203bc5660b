"""From a cube to tables, plots and a page."""
