"""What ralph keeps on disk: run repositories, journals and prompts."""
