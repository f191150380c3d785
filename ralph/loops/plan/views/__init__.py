"""A plan as text, as live rows and as a report."""
