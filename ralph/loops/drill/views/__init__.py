"""How a drill is shown: as text, live and in reports."""
