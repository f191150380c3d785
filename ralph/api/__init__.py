"""Options in, outcomes out: the functions behind both `ralph.*` and the command line."""
