"""Speaker models, as frozen dataclasses and the functions that train and score them."""
