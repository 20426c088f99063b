"""What both kinds of model file hold beside their weights: a description, version and checksum."""

import json
import math
import re
from dataclasses import fields
from hashlib import sha256
from pathlib import Path
from typing import Any

from radardsp.study.reach import Reach

from .model import Model

VERSION = 1
_MAX_BYTES = 2**31  # as much as one ONNX file can hold
# The checksum is that of the whole file, with these zeros in its place.
_UNSEALED = b"radarnets-sha256:" + b"0" * 64
_SEAL = re.compile(rb"radarnets-sha256:[0-9a-f]{64}")
_STAMP = re.compile(rb"radarnets_format_version\W{1,8}(\d{1,9})")


def describe(model: Model) -> dict[str, str]:
    """The metadata of a file. Each of the model's fields is JSON."""
    values = {field.name: getattr(model, field.name) for field in fields(Model)}
    values["settings"] = model.settings and json.loads(model.settings)
    values["validation_accuracy"] = {
        view: None if math.isnan(share) else share
        for view, share in model.validation_accuracy.items()
    }
    return {
        "radarnets_format_version": str(VERSION),
        **{name: json.dumps(value, default=lambda v: v.item()) for name, value in values.items()},
        "checksum": _UNSEALED.decode(),
    }


def described(metadata: dict[str, str]) -> dict[str, Any]:
    """The fields of the model that `describe` was given."""
    values = {field.name: json.loads(metadata[field.name]) for field in fields(Model)}
    return values | {
        **{name: tuple(values[name]) for name in ("classes", "views", "image_shape")},
        "settings": values["settings"] and json.dumps(values["settings"]),
        "reach": tuple(Reach(*limits) for limits in values["reach"]),
        "validation_accuracy": {
            view: math.nan if share is None else share
            for view, share in values["validation_accuracy"].items()
        },
    }


def sealed(content: bytes) -> bytes:
    """Fill in the checksum of a file's content."""
    return content.replace(_UNSEALED, _UNSEALED[:-64] + sha256(content).hexdigest().encode(), 1)


def read_intact(path: Path) -> bytes:
    """Return a model file's content. No parser gets to see a damaged one."""
    if not path.is_file():
        raise FileNotFoundError(f"there is no model file {path}")
    content = path.read_bytes() if path.stat().st_size <= _MAX_BYTES else b""
    if not (stamp := _STAMP.search(content)):
        raise ValueError(
            f"{path} is not a model file from radarnets train or export, or is damaged or cut short"
        )
    if (version := int(stamp[1])) != VERSION:
        raise ValueError(
            f"{path} has format version {version}, but this radarnets reads version {VERSION}; "
            "upgrade radardsp to read a newer file"
        )
    unsealed, seals = _SEAL.subn(_UNSEALED, content, 1)
    if not seals or sealed(unsealed) != content:
        raise ValueError(
            f"{path} is damaged, cut short or edited: its checksum does not match; copy it again"
        )
    return content
