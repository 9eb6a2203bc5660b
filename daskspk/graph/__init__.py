"""Nodes, the stages that they run, and how work is cut into them."""
