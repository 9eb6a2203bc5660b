"""From a waveform to spectra and cepstra. Frames are rows."""
