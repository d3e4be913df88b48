"""Changing a live model: take a copy with its offsets, make a plan of it, and put that in place."""
