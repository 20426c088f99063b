"""Radar activity classifiers, trained and tested on people they have not seen."""

import lazy_loader

# The public names are listed in __init__.pyi; each module loads on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
