"""Each system, as a plain function from its parameters and the material to nodes."""
