"""One module for each file format; ``dispatch.read`` chooses among them."""
