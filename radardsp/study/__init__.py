"""Labelled recordings or images, as one array of network input."""
