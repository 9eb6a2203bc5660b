"""One reader for each way in which a corpus says who speaks in what."""
