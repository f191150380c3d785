"""The coding loop: an agent works in a git work tree until ralph has verified the result."""
