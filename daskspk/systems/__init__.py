"""Speaker recognisers, a file for each, and what they share."""
