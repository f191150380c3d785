"""Git and child processes, files and text: what the rest needs from the operating system."""
