"""The user's side: one file, or a git work tree. The only code that writes there."""
