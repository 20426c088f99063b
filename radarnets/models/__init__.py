"""The networks, one to a file. Each is called as ``(images NHWC, train=False)`` and gives logits."""

from .mdscnet import MDSCNet
from .sercnet import SERCNet

MODELS = {"mdscnet": MDSCNet, "sercnet": SERCNet}
