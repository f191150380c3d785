"""What ralph keeps on disk: run repositories, journals, lessons and prompts."""
