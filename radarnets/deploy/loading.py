"""Open a model file of either kind, importing only what that kind needs."""

from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from radardsp.files import FilePath

from .metadata import read_intact
from .model import Model

if TYPE_CHECKING:
    import flax.linen as nn


def load_model(path: FilePath, *, module: "nn.Module | None" = None) -> Model:
    """Open a ``.safetensors`` file from `save_model`, or an ``.onnx`` file from `export`.

    A file holds no code. So for a safetensors file of your own Flax module, pass that ``module``
    again. An ONNX file needs neither the module nor JAX. See `save_model` for an example.
    """
    content = read_intact(Path(path))
    if content[4:9] != b"\0\0\0\0{":  # safetensors starts with the length of its JSON header
        from .exported import read_exported

        return read_exported(content)
    if not find_spec("flax"):
        raise ValueError(f"{path} needs JAX and Flax, which are not installed; export it to .onnx")
    from .weights import read_classifier

    try:
        return read_classifier(content, module)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error
