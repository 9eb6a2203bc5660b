"""How speech is degraded: noise, and a file for each other kind of degradation."""
