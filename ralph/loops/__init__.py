"""The built-in loops: each a step plus pure rules."""

BUILT_IN = ("drill", "refine", "run")
