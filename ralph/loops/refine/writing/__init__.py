"""From the writers' replies to candidates that are fit to be scored."""
