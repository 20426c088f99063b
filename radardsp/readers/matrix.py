"""Bare matrices, which hold samples and nothing about the radar."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ..frames import from_array
from ..radars import KINDS
from .recording import Recording
from .settings import FIELDS


def parse(path: Path, settings: Mapping[str, Any]) -> Recording:
    kind = settings["kind"]
    radar = KINDS[kind](**dict.fromkeys(FIELDS[kind]))
    samples = from_array(np.load(path), radar, dims=settings["dims"]).variable
    samples.attrs = {}
    return Recording("NumPy matrix", kind, samples)
