"""A trained model outside training: its files, its export to ONNX, and its predictions."""
