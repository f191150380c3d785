"""What a text holds that a refine must not lose unnoticed, and the rules about losing it."""
