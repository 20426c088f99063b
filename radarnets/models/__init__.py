"""The networks, one to a file. Each maps ``(images NHWC, train=False)`` to logits."""

from .mdscnet import MDSCNet
from .sercnet import SERCNet

MODELS = {"mdscnet": MDSCNet, "sercnet": SERCNet}
