"""How a coding run is shown: as text, live and in reports."""
