"""The built-in loops, a package each. `ralph.registry` lists them."""
