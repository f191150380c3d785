"""The user's side of a refine: one file, and the commands that score it."""
