"""From profiles to the breathing of a still person."""
