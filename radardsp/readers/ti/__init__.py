"""TI mmWave captures from a DCA1000 card."""

from .capture import read

__all__ = ["read"]
