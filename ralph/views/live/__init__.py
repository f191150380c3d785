"""The live view on a terminal. `frame` and `screen` import rich."""
