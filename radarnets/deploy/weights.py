"""A classifier as one safetensors file."""

import json
from dataclasses import fields, replace
from typing import Any

import flax.linen as nn
import jax
import numpy as np
from safetensors.numpy import load, save

from radardsp.files import FilePath, atomic

from ..calling import mode
from ..models import MODELS
from .classifier import Classifier, Network
from .metadata import describe, described, sealed

_OURS = {kind.__name__: kind for kind in (getattr(m, "func", m) for m in MODELS.values())}
_NOT_ARCHITECTURE = {"parent", "name", "kernels"}


def save_model(model: Classifier, path: FilePath, *, overwrite: bool = False) -> None:
    """Write everything that `predict` needs to one ``.safetensors`` file.

    Examples
    --------
    >>> import radardsp as rd, radarnets as rn
    >>> study = rd.simulate.study(subjects=3, takes=1, size=16, progress=False).isel(view=[0])
    >>> model = rn.fit(study, epochs=1, progress=False)
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     save_model(model, f"{folder}/model.safetensors")
    ...     rn.load_model(f"{folder}/model.safetensors").views
    ('range_time',)
    """
    if not isinstance(model, Classifier):
        raise TypeError(f"model is a {type(model).__name__}, but must come from rn.fit")
    tensors = {
        _key(where): np.array(leaf, np.float32 if leaf.dtype == "bfloat16" else None, order="C")
        for where, leaf in jax.tree.leaves_with_path(model.networks)
    }
    kind = type(model.module)
    network = {"coordinates": bool(model.coordinates), "temperature": float(model.temperature)}
    record: dict[str, Any] = {"module": kind.__name__, **network}
    if _OURS.get(kind.__name__) is kind:
        names = [field.name for field in fields(kind) if field.name not in _NOT_ARCHITECTURE]
        record["fields"] = {name: getattr(model.module, name) for name in names}
    else:
        record["answers"] = model.by_view(probe(model)).tolist()
    metadata = describe(model) | {"network": json.dumps(record, default=lambda v: v.item())}
    with atomic(path, overwrite=overwrite) as partial:
        partial.write_bytes(sealed(_reproducible(save(tensors, metadata))))


def read_classifier(content: bytes, module: nn.Module | None) -> Classifier:
    metadata, tensors = json.loads(_header(content))["__metadata__"], load(content)
    record, description = json.loads(metadata["network"]), described(metadata)
    module = _our_module(record) if module is None or "fields" in record else module
    networks = {
        view: Network(None, tensors[f"{view}/rows"], tensors[f"{view}/columns"])
        for view in description["views"]
    }
    model = Classifier(
        **description,
        module=module,
        networks=networks,
        coordinates=record["coordinates"],
        temperature=record["temperature"],
    )
    different = f"module is not the {record['module']} that was trained"

    def start(images: jax.Array) -> Any:
        inputs = model.inputs(networks[model.views[0]], images)
        return module.init(jax.random.key(0), inputs, **mode(module, train=False))

    def stored(where: Any, wanted: Any) -> np.ndarray:
        if _key(where) not in tensors or tensors[_key(where)].shape != wanted.shape:
            raise ValueError(f"{different}: the file has no {_key(where)} of shape {wanted.shape}")
        return tensors[_key(where)].astype(wanted.dtype)

    variables = jax.eval_shape(start, probe(model)[:, 0])
    wanted = {view: network._replace(variables=variables) for view, network in networks.items()}
    model = replace(model, networks=jax.tree.map_with_path(stored, wanted))
    # Another activation would fit the same weights. The slack is for a GPU's short products.
    if "answers" in record and abs(model.by_view(probe(model)) - record["answers"]).max() > 5e-3:
        raise ValueError(f"{different}: it takes the same weights, but gives other answers")
    return model


def probe(model: Classifier) -> np.ndarray:
    """Three images that are the same in every release: dim, middling and bright stripes."""
    shape = len(model.views), *model.image_shape
    stripes = np.sin(np.sqrt(np.arange(np.prod(shape)))).reshape(shape) ** 2
    return np.array([stripes**8 / 2, stripes**2, stripes], np.float32)


def _our_module(record: dict[str, Any]) -> nn.Module:
    name = record["module"]
    if "fields" not in record:
        raise ValueError(
            f"it holds the weights of your own {name}, but no code; open it in Python with "
            f"rn.load_model(path, module={name}(...)). Its export to .onnx needs no module"
        )
    values = {key: tuple(v) if isinstance(v, list) else v for key, v in record["fields"].items()}
    try:
        return _OURS[name](**values)
    except (KeyError, TypeError):
        raise ValueError(f"its {name} with {values} is from a newer radardsp; upgrade") from None


def _header(content: bytes) -> bytes:
    return content[8 : 8 + int.from_bytes(content[:8], "little")]


def _reproducible(content: bytes) -> bytes:
    """The library lists metadata in a random order."""
    header = _header(content)
    text = json.dumps(json.loads(header), sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return content.replace(header, text.encode().ljust(len(header)), 1)


def _key(where: Any) -> str:
    return jax.tree_util.keystr(where, simple=True, separator="/")
