"""The user's git work tree: what a round changed in it, committing that alone, and putting things back."""
