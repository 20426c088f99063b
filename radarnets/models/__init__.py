"""The networks, one to a file. Each maps ``(images NHWC, train=False)`` to logits."""

import tomllib
from collections.abc import Callable
from functools import partial

from ..layers import Layer
from .cnn4 import CNN4
from .densenet import DenseNet121
from .mdscnet import MDSCNet
from .mobilenet import MobileNetV3
from .resnet import ResNet
from .sercnet import SERCNet
from .shufflenet import ShuffleNetV2
from .vit import ViT
from .xception import Xception

MODELS: dict[str, Callable[..., Layer]] = {
    "mdscnet": MDSCNet,
    "sercnet": SERCNet,
    "cnn4": CNN4,
    "densenet121": DenseNet121,
    "mobilenetv3_large": partial(MobileNetV3, large=True),
    "mobilenetv3_small": MobileNetV3,
    "resnet18": ResNet,
    "resnet50": partial(ResNet, depths=(3, 4, 6, 3), bottleneck=64),
    "resnext50": partial(ResNet, depths=(3, 4, 6, 3), bottleneck=128, groups=32),
    "shufflenetv2": ShuffleNetV2,
    "vit": ViT,
    "xception": Xception,
}

# The networks that each paper compares, by one name.
LINE_UPS = {
    "ablation": [
        f"mdscnet:blocks={blocks},residual={residual}"
        for residual in ("true", "false")
        for blocks in range(2, 8)
    ],
    "mdscnet_paper": [
        "resnet18",
        "resnext50",
        "mobilenetv3_small",
        "mobilenetv3_large",
        "shufflenetv2",
        "vit",
        "mdscnet",
    ],
    "sercnet_paper": ["sercnet", "cnn4", "densenet121", "resnet50", "xception"],
}


def build(model: str, n_classes: int) -> Layer:
    """Make a network from its name, and any of its fields after a colon.

    Examples
    --------
    >>> build("mdscnet:blocks=3,residual=false", 5) == MDSCNet(5, blocks=3, residual=False)
    True
    """
    name, _, fields = str(model).lower().partition(":")
    if name not in MODELS:
        raise ValueError(f"model is {model!r}, but must be one of {', '.join(MODELS)}")
    try:
        return MODELS[name](n_classes, **tomllib.loads(f"fields = {{{fields}}}")["fields"])
    except (tomllib.TOMLDecodeError, TypeError) as error:
        raise ValueError(
            f"model is {model!r}, but fields are given as in 'mdscnet:blocks=3,residual=false' "
            f"({error})"
        ) from None
