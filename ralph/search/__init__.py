"""Finding passages in the files that the user named."""
