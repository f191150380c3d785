"""Proving a cause: a command that shows the problem, run in copies of the project with and without a change."""
