import flax.linen as nn
import numpy as np
import pytest
import xarray as xr

import radarnets as rn


class Small(nn.Module):
    """Quick to compile, yet with kernels, batch statistics and dropout."""

    classes: int = 3

    @nn.compact
    def __call__(self, images, train=False):
        x = rn.Conv(16, size=3, stride=2)(images, train).resolve().reshape(len(images), -1)
        return nn.Dense(self.classes)(nn.Dropout(0.1, deterministic=not train)(x))


@pytest.fixture
def small():
    return Small()


@pytest.fixture
def make_study():
    """Noise, with a bright band of rows that tells the class. Subjects differ in their takes."""

    def make(takes=(2, 3, 4, 9), views=("doppler_time",), signal=0.5):
        rng = np.random.default_rng(0)
        rows = [
            (f"{s:02}", c) for s, count in enumerate(takes) for c in range(3) for _ in range(count)
        ]
        images = 0.5 * rng.random((len(rows), len(views), 9, 9), np.float32)
        for image, (_, index) in zip(images, rows, strict=True):
            image[:, 3 * index : 3 * index + 3] += signal
        columns = {
            "subject": [subject for subject, _ in rows],
            "label": [("fall", "sit", "walk")[index] for _, index in rows],
            "recording": [f"r{number}" for number in range(len(rows))],
        }
        coords = {name: ("sample", values) for name, values in columns.items()}
        return xr.DataArray(images, {"view": list(views), **coords}, ("sample", "view", "y", "x"))

    return make
