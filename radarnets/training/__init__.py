"""From a study and a network to class probabilities."""
