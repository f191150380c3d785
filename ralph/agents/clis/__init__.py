"""Agent CLIs, started as a new process for each call. Each has a command line and a reader for its events."""
