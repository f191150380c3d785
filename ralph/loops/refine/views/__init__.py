"""How a refine is shown: as text, live and in reports."""
