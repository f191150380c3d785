"""Running scoring commands on a Ray cluster."""
