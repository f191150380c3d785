"""Task files, and which task comes next."""
