"""A trained model on a stream of frames: events, and how well they match labels. No JAX here."""
