"""A run for each of several claims or files, side by side under one budget."""
