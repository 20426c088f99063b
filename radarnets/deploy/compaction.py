"""Make an ONNX file smaller without changing what it computes. Beside 8-bit weights, it counts."""

import numpy as np
import onnx
from onnx import helper, numpy_helper


def compact(original: onnx.ModelProto) -> onnx.ModelProto:
    """Drop notes and long names, share equal constants, and store mostly empty ones sparsely."""
    graph = original.graph
    names = {value.name: value.name for value in (*graph.input, *graph.output)} | {"": ""}
    constants: dict[bytes, onnx.TensorProto] = {}
    nodes = []

    def short(name: str) -> str:
        return names.setdefault(name, f"t{len(names):x}")

    def constant(values: np.ndarray) -> str:
        tensor = numpy_helper.from_array(values)
        content, tensor.name = tensor.SerializeToString(), f"c{len(constants):x}"
        return constants.setdefault(content, tensor).name

    for tensor in graph.initializer:
        values = numpy_helper.to_array(tensor)
        filled = np.flatnonzero(values).astype(np.int32)
        if values.dtype != np.float32 or values.size < 256 or not 0 < filled.size < values.size / 4:
            names[tensor.name] = constant(values)
            continue
        # A runtime folds these three nodes back into the constant as it loads.
        zeros, flat = short(f"{tensor.name} zeros"), short(f"{tensor.name} flat")
        parts = zeros, constant(filled), constant(values.ravel()[filled])
        nodes += [
            helper.make_node("ConstantOfShape", [constant(np.array([values.size]))], [zeros]),
            helper.make_node("ScatterElements", parts, [flat]),
            helper.make_node(
                "Reshape", [flat, constant(np.array(values.shape))], [short(tensor.name)]
            ),
        ]
    for node in graph.node:
        inputs, outputs = (list(map(short, side)) for side in (node.input, node.output))
        nodes.append(helper.make_node(node.op_type, inputs, outputs))
        nodes[-1].attribute.extend(node.attribute)
    return helper.make_model(
        helper.make_graph(nodes, graph.name, graph.input, graph.output, list(constants.values())),
        opset_imports=[opset for opset in original.opset_import if not opset.domain],
        ir_version=original.ir_version,
        producer_name="radarnets",
    )
