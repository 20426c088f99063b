"""Give a graph's networks 8-bit weights and activations. Framing and fusion stay float."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
from onnxruntime import quantization

from .exported import as_input

_MOST_IMAGES = 512


class _Batches(quantization.CalibrationDataReader):
    def __init__(self, images: np.ndarray) -> None:
        self.chosen = iter(np.random.default_rng(0).permutation(len(images))[:_MOST_IMAGES])
        self.images = images

    def get_next(self) -> dict[str, np.ndarray] | None:
        index = next(self.chosen, None)
        return None if index is None else {"images": as_input(self.images[index, None])}


def quantise(graph: onnx.ModelProto, images: np.ndarray) -> onnx.ModelProto:
    """Each activation's range is the one that it has on ``images``."""
    with TemporaryDirectory() as folder:
        source, target = Path(folder, "float.onnx"), Path(folder, "int8.onnx")
        nodes = _network_nodes(graph)
        _flatten_biases(graph)
        quantization.quant_utils.add_pre_process_metadata(graph)
        onnx.save(graph, source)
        quantization.quantize_static(
            source,
            target,
            _Batches(images),
            nodes_to_quantize=nodes,
            per_channel=True,
            activation_type=quantization.QuantType.QUInt8,
            weight_type=quantization.QuantType.QUInt8,  # signed ones overflow on x86 without VNNI
            extra_options={"OpTypesToExcludeOutputQuantization": ["Gemm"]},
        )
        return onnx.load(target)


def _network_nodes(graph: onnx.ModelProto) -> list[str]:
    """Name and list the layers with weights, and the simple steps that follow them."""
    names, outputs = [], set[str]()
    for number, node in enumerate(graph.graph.node):
        node.name = f"n{number}"
        follows = node.op_type in ("Relu", "Add", "MaxPool") and outputs.issuperset(node.input)
        if node.op_type in ("Conv", "Gemm") or follows:
            names.append(node.name)
            outputs.update(node.output if node.op_type != "Gemm" else ())
    return names


def _flatten_biases(graph: onnx.ModelProto) -> None:
    """JAX gives a dense layer's bias a batch axis, which the quantiser cannot take."""
    biases = {
        name for node in graph.graph.node if node.op_type == "Gemm" for name in node.input[2:]
    }
    for tensor in graph.graph.initializer:
        if tensor.name in biases:
            del tensor.dims[:-1]
    del graph.graph.value_info[:]
