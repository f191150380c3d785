"""`ralph plan`: from an idea to a task file for `ralph run`."""
