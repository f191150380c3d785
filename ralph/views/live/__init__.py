"""The live view on a terminal. Importing it imports rich."""
