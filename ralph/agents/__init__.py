"""Back ends behind the one `Agent` protocol, and the reading of their replies."""
