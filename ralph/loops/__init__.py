"""The built-in loops: each a step plus pure rules."""
