"""MobileNetV3: Howard et al., 2019, Tables 1 and 2."""

from typing import Any

import flax.linen as nn
import jax

from ..deferred import Features
from ..layers import Layer, dense

# Filter size, expanded width, output width, stride, squeeze-and-excitation, hard swish (or ReLU).
_SMALL = (
    (3, 16, 16, 2, True, False),
    (3, 72, 24, 2, False, False),
    (3, 88, 24, 1, False, False),
    (5, 96, 40, 2, True, True),
    *[(5, 240, 40, 1, True, True)] * 2,
    (5, 120, 48, 1, True, True),
    (5, 144, 48, 1, True, True),
    (5, 288, 96, 2, True, True),
    *[(5, 576, 96, 1, True, True)] * 2,
)
_LARGE = (
    (3, 16, 16, 1, False, False),
    (3, 64, 24, 2, False, False),
    (3, 72, 24, 1, False, False),
    (5, 72, 40, 2, True, False),
    *[(5, 120, 40, 1, True, False)] * 2,
    (3, 240, 80, 2, False, True),
    (3, 200, 80, 1, False, True),
    *[(3, 184, 80, 1, False, True)] * 2,
    (3, 480, 112, 1, True, True),
    (3, 672, 112, 1, True, True),
    (5, 672, 160, 2, True, True),
    *[(5, 960, 160, 1, True, True)] * 2,
)


class MobileNetV3(Layer):
    """The Small network, or with ``large`` the Large one."""

    n_classes: int
    large: bool = False

    @nn.compact
    def __call__(self, images: jax.Array, train: bool = False) -> jax.Array:
        def conv(x: Features, features: int | None, swish: bool, **options: Any) -> Features:
            y = self.conv(features, relu=not swish, **options)(x, train)
            return nn.hard_swish(self.add(y)) if swish else y

        x = conv(images, 16, True, size=3, stride=2)
        for size, wide, narrow, stride, excite, swish in _LARGE if self.large else _SMALL:
            y = x if wide == x.shape[-1] else conv(x, wide, swish)
            y = conv(y, None, swish, size=size, stride=stride)
            if excite:
                squeezed = nn.relu(dense(self.mean(y), _whole_eights(wide // 4)))
                y = self.add(y) * nn.hard_sigmoid(dense(squeezed, wide))[:, None, None]
            y = self.conv(narrow, relu=False)(y, train)
            x = self.add(y, x) if y.shape == x.shape else y
        means = self.mean(conv(x, 6 * x.shape[-1], True))
        hidden = nn.hard_swish(dense(means, 1280 if self.large else 1024))
        return dense(nn.Dropout(0.2, deterministic=not train)(hidden), self.n_classes)


def _whole_eights(width: int) -> int:
    """The nearest multiple of 8 that is not over a tenth smaller."""
    nearest = (width + 4) // 8 * 8
    return nearest if nearest >= 0.9 * width else nearest + 8
