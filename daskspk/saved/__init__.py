"""A trained system as one file, and scoring with it in this process."""
