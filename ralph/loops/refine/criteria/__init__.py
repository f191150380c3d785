"""What a text is scored against, and how a criteria file is read."""
