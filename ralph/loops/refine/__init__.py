"""Refine: one file, up to a score."""
