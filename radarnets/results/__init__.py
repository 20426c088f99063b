"""From class probabilities to decisions, scores and files."""
