"""Scoring the versions of a text, and deciding which one to keep."""
