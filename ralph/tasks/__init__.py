"""Task files: reading the plans that people have, and ticking tasks in them."""
