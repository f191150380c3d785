"""Invented incidents, written by a model, that measure the drill's retrieval and whole drills."""
