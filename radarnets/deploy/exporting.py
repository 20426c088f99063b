"""A classifier as one ONNX file, traced from the code that runs it in JAX."""

from collections import OrderedDict
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import onnx
import onnxruntime
import xarray as xr

from radardsp.files import FilePath, atomic, refuse_existing

from ..deferred import defer
from ..layers import Conv, Layer
from .classifier import Classifier
from .compaction import compact
from .exported import as_input, read_exported
from .loading import load_model
from .metadata import describe, sealed
from .model import Model
from .prediction import accuracy, images_of, predict, study_for
from .quantising import quantise
from .tracing import to_onnx
from .weights import probe


def export(
    model: Model | FilePath,
    path: FilePath,
    *,
    int8: xr.DataArray | FilePath | None = None,
    pattern: str | None = None,
    overwrite: bool = False,
    progress: bool = True,
) -> dict[str, float]:
    """Write one ONNX file with every view's network, their fusion and the model's metadata.

    Its input is ``images``, a study's values. Its outputs are ``fused`` (sample, class) and
    ``probability`` (sample, view, class).

    Parameters
    ----------
    int8, pattern
        The data on which to calibrate 8-bit activations, given as to `predict`.

    Returns
    -------
    The file's size in ``bytes``. With ``int8``, also what changed on those data: of their
    ``samples``, the share in ``agreement``; of the ``labelled`` ones, ``float_accuracy`` and
    ``int8_accuracy``.

    Examples
    --------
    >>> import radardsp as rd, radarnets as rn
    >>> study = rd.simulate.study(subjects=3, takes=1, size=16, progress=False).isel(view=[0])
    >>> model = rn.fit(study, epochs=1, progress=False)
    >>> with TemporaryDirectory() as folder:
    ...     export(model, f"{folder}/model.onnx", int8=study)["bytes"] < 120_000
    True
    """
    refuse_existing(path, overwrite=overwrite)
    model = model if isinstance(model, Model) else load_model(model)
    if not isinstance(model, Classifier):
        raise ValueError("the model is exported already; export starts from the .safetensors file")
    study = None if int8 is None else study_for(model, int8, pattern, progress=progress)
    graph = _folded(_traced(model))
    content, report = _serialised(graph, model), {}
    if study is not None:
        before = predict(read_exported(content), study)
        images = images_of(model, study)
        images = np.broadcast_to(images, (*images.shape[:2], *model.image_shape))
        content = _serialised(quantise(graph, images), model)
        report = _change(before, predict(read_exported(content), study))
    with atomic(path, overwrite=overwrite) as partial:
        partial.write_bytes(content)
    return {"bytes": len(content), **report}


def _traced(model: Classifier) -> onnx.ModelProto:
    def forward(images: jax.Array) -> dict[str, Any]:
        images = images.reshape(*images.shape[:2], *model.image_shape)
        with nn.intercept_methods(_portable):
            views = [
                model.forward(model.networks[view], images[:, index])
                for index, view in enumerate(model.views)
            ]
        probability = jnp.stack(views, 1)
        return OrderedDict(fused=model.fused(probability), probability=probability)

    return to_onnx(forward, "images", as_input(probe(model)).shape[1:])


def _portable(method: Callable[..., Any], args: Any, kwargs: Any, context: Any) -> Any:
    """Run our layers in plain JAX, with each `Conv` as one convolution that has its norm in it."""
    layer = context.module
    if isinstance(layer, Layer):
        object.__setattr__(layer, "kernels", False)  # on the copy that apply has bound
    result = method(*args, **kwargs)
    if not isinstance(layer, Conv) or context.method_name != "__call__":
        return result
    x, kernel = defer(args[0] if args else kwargs["x"]), layer.variables["params"]["kernel"]
    (scale, shift), kernel = result.affine, kernel if layer.features else kernel[:, :, None]
    y = jax.lax.conv_general_dilated(
        x.resolve(),
        kernel * scale,
        (layer.stride,) * 2,
        [(layer.size // 2,) * 2] * 2,
        dimension_numbers=("NHWC", "HWIO", "NCHW"),
        feature_group_count=layer.groups if layer.features else x.shape[-1],
    )
    y += shift[:, None, None]
    return defer((nn.relu(y) if layer.relu else y).transpose(0, 2, 3, 1))


def _folded(graph: onnx.ModelProto) -> onnx.ModelProto:
    """Apply onnxruntime's portable rewrites until none is left to apply."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.intra_op_num_threads, options.log_severity_level = 1, 3  # errors only
    with TemporaryDirectory() as folder:
        options.optimized_model_filepath = str(Path(folder, "folded.onnx"))
        while True:
            onnxruntime.InferenceSession(
                graph.SerializeToString(), options, ["CPUExecutionProvider"]
            )
            folded = onnx.load(options.optimized_model_filepath)
            if len(folded.graph.node) >= len(graph.graph.node):
                return graph
            graph = folded


def _serialised(graph: onnx.ModelProto, model: Model) -> bytes:
    graph = compact(graph)
    onnx.helper.set_model_props(graph, describe(model))
    return sealed(graph.SerializeToString())


def _change(before: xr.Dataset, after: xr.Dataset) -> dict[str, float]:
    (float_accuracy, labelled), (int8_accuracy, _) = accuracy(before), accuracy(after)
    return {
        "samples": before.sizes["sample"],
        "agreement": float(np.mean(before["predicted"].values == after["predicted"].values)),
        "labelled": labelled,
        "float_accuracy": float_accuracy,
        "int8_accuracy": int8_accuracy,
    }
