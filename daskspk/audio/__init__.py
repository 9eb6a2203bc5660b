"""Waveforms: decoding, levels, noise, mixing and synthetic voices."""
