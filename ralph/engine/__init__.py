"""What the runner drives: a live session, its limits, and the context that a step works through."""
