"""Frames as they arrive: whether they are sound, their sliding windows, and what moves in those."""
