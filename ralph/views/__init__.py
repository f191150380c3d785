"""Terminal, Markdown and HTML views of run folders."""
