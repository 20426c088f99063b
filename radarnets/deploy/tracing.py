"""Write a JAX function of one batch as an ONNX graph, primitive by primitive.

The graph is literal. Folding its constants and cancelling its transposes is left to onnxruntime.
"""

from collections.abc import Callable, Sequence
from itertools import count
from math import prod
from typing import Any

import jax
import numpy as np
import onnx
from jax.extend.core import Literal
from onnx import helper, numpy_helper

# Functions are traced for this batch size. It is prime, so its multiples mark the axes that vary.
_BATCH = 10_007
_OPSET, _IR_VERSION = 18, 8

_ELEMENTWISE = {
    **{name: name.title() for name in ("abs", "add", "div", "erf", "exp", "log", "max", "min")},
    **{name: name.title() for name in ("mul", "neg", "pow", "sign", "sqrt", "sub", "tanh")},
    **{"eq": "Equal", "gt": "Greater", "ge": "GreaterOrEqual", "lt": "Less", "le": "LessOrEqual"},
    **{"logistic": "Sigmoid", "stop_gradient": "Identity", "copy": "Identity"},
}
_COMPOSED: dict[str, Callable[..., Any]] = {
    "rsqrt": lambda x: 1 / jax.lax.sqrt(x),
    "square": lambda x: x * x,
    "erfc": lambda x: 1 - jax.lax.erf(x),
    "expm1": lambda x: jax.lax.exp(x) - 1,
    "log1p": lambda x: jax.lax.log(1 + x),
}
_REDUCTIONS = {"reduce_sum": "ReduceSum", "reduce_max": "ReduceMax", "reduce_min": "ReduceMin"}


def to_onnx(
    function: Callable[[jax.Array], dict[str, jax.Array]], name: str, shape: Sequence[int]
) -> onnx.ModelProto:
    """``shape`` is that of one sample. The outputs are named and ordered as in the result."""
    example = jax.ShapeDtypeStruct((_BATCH, *shape), np.float32)
    traced, results = jax.make_jaxpr(function, return_shape=True)(example)
    graph = _Graph(name)
    for result, value in zip(results, graph.call(traced, [name]), strict=True):
        graph.nodes.append(helper.make_node("Identity", [value], [result]))
    inputs, outputs = (
        [
            helper.make_tensor_value_info(key, onnx.TensorProto.FLOAT, ["sample", *own.shape[1:]])
            for key, own in side.items()
        ]
        for side in ({name: example}, results)
    )
    return helper.make_model(
        helper.make_graph(graph.nodes, "radarnets", inputs, outputs, graph.constants),
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
    )


class _Graph:
    def __init__(self, batch_of: str) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self.names = (f"t{number}" for number in count())
        self.batch = self.node("Shape", batch_of, end=1)

    def node(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """Add a node. An input that is not a name is a constant."""
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        self.nodes.append(helper.make_node(operator, names, [next(self.names)], **attributes))
        return self.nodes[-1].output[0]

    def constant(self, value: Any, dtype: Any = None) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(value, dtype), next(self.names)))
        return self.constants[-1].name

    def call(self, closed: Any, arguments: Sequence[str]) -> list[str]:
        jaxpr = closed.jaxpr
        names = dict(zip(jaxpr.invars, arguments, strict=True))
        constants = dict(zip(jaxpr.constvars, closed.consts, strict=True))

        def read(atom: Any) -> str:
            dtype = atom.aval.dtype
            if isinstance(atom, Literal):
                return self.constant(atom.val, dtype)
            if atom not in names:
                names[atom] = self.constant(constants[atom], dtype)
            return names[atom]

        for equation in _live(jaxpr):
            results = self.translate(equation, *map(read, equation.invars))
            results = [results] if isinstance(results, str) else results
            names.update(zip(equation.outvars, results, strict=True))
        return list(map(read, jaxpr.outvars))

    def translate(self, equation: Any, *inputs: str) -> str | list[str]:
        primitive, given, out = equation.primitive.name, equation.params, equation.outvars[0].aval
        shapes = [atom.aval.shape for atom in equation.invars]
        x, last = inputs[0] if inputs else "", equation.invars[-1] if inputs else None
        match primitive:
            case "jit" | "pjit" | "custom_jvp_call" | "custom_vjp_call":
                return self.call(given.get("jaxpr") or given["call_jaxpr"], inputs)
            case "max" if isinstance(last, Literal) and not np.any(last.val):
                return self.node("Relu", x)
            case _ if primitive in _ELEMENTWISE:
                return self.node(_ELEMENTWISE[primitive], *inputs)
            case _ if primitive in _COMPOSED:
                operand = jax.ShapeDtypeStruct(out.shape, out.dtype)
                return self.call(jax.make_jaxpr(_COMPOSED[primitive])(operand), inputs)
            case _ if primitive in _REDUCTIONS:
                axes = np.array(given["axes"], np.int64)
                return self.node(_REDUCTIONS[primitive], x, axes, keepdims=0) if axes.size else x
            case "ne":
                return self.node("Not", self.node("Equal", *inputs))
            case "integer_pow":
                return self.node("Pow", x, np.array(given["y"], out.dtype))
            case "select_n" if len(inputs) == 3:
                return self.node("Where", x, inputs[2], inputs[1])
            case "argmax":
                return self.cast(self.node("ArgMax", x, axis=given["axes"][0], keepdims=0), out)
            case "convert_element_type":
                return self.cast(x, out)
            case "reshape" | "squeeze" if primitive == "squeeze" or given["dimensions"] is None:
                return self.reshape(x, shapes[0], out.shape)
            case "transpose":
                return self.transpose(x, given["permutation"])
            case "broadcast_in_dim":
                kept = dict(zip(given["broadcast_dimensions"], shapes[0], strict=True))
                return self.broadcast(x, shapes[0], [kept.get(a, 1) for a in range(out.ndim)], out)
            case "concatenate":
                return self.node("Concat", *inputs, axis=given["dimension"])
            case "stack":
                axis = np.array([given["axis"]])
                parts = [self.node("Unsqueeze", part, axis) for part in inputs]
                return self.node("Concat", *parts, axis=given["axis"])
            case "unstack":
                axis = given["axis"]
                return [self.node("Gather", x, i, axis=axis) for i in np.arange(shapes[0][axis])]
            case "split":
                ends = np.cumsum(given["sizes"])[:, None]
                spans = zip(ends - np.array(given["sizes"])[:, None], ends, strict=True)
                return [self.node("Slice", x, *span, np.array([given["axis"]])) for span in spans]
            case "slice":
                steps = given["strides"] or [1] * out.ndim
                stops = [end if end % _BATCH else 2**62 for end in given["limit_indices"]]
                limits = given["start_indices"], stops, range(out.ndim), steps
                return self.node("Slice", x, *np.array(limits, np.int64))
            case "pad" if not any(inner for *_, inner in given["padding_config"]):
                return self.node(
                    "Pad", x, np.array(given["padding_config"]).T[:2].ravel(), inputs[1]
                )
            case "dot_general":
                return self.product(inputs, shapes, given["dimension_numbers"], out)
            case "conv_general_dilated" if set(given["lhs_dilation"]) == {1}:
                return self.convolve(*inputs, **given)
            case "reduce_window_max" | "reduce_window_sum":
                return self.pool(x, primitive, **given)
        raise ValueError(f"the model uses JAX's {primitive!r}, which cannot be exported to ONNX")

    def cast(self, x: str, out: Any) -> str:
        return self.node("Cast", x, to=helper.np_dtype_to_tensor_dtype(np.dtype(out.dtype)))

    def transpose(self, x: str, order: Any) -> str:
        order = list(map(int, order))
        return x if order == sorted(order) else self.node("Transpose", x, perm=order)

    def reshape(self, x: str, old: Sequence[int], new: Sequence[int]) -> str:
        if tuple(old) == tuple(new):
            return x
        return self.node("Reshape", x, np.array([n if n % _BATCH else -1 for n in new], np.int64))

    def broadcast(self, x: str, old: Sequence[int], aligned: Sequence[int], out: Any) -> str:
        x, sizes = self.reshape(x, old, aligned), np.array(out.shape, np.int64)
        if tuple(aligned) == out.shape:
            return x
        if (fixed := sizes % _BATCH > 0).all():
            return self.node("Expand", x, sizes)
        varying = self.node("Mul", self.batch, np.where(fixed, 0, sizes // _BATCH))
        return self.node("Expand", x, self.node("Add", varying, sizes * fixed))

    def product(self, inputs: Any, shapes: Any, axes: Any, out: Any) -> str:
        """Any contraction, as a product of stacks of matrices."""
        matrices: list[str] = []
        sizes = []
        for x, shape, inner, outer in zip(inputs, shapes, *axes, strict=True):
            free = [axis for axis in range(len(shape)) if axis not in (*inner, *outer)]
            groups = [*([axis] for axis in outer), *((inner, free) if matrices else (free, inner))]
            order = [axis for group in groups for axis in group]
            sizes.append([prod(shape[axis] for axis in group) for group in groups])
            ordered = [shape[axis] for axis in order]
            matrices.append(self.reshape(self.transpose(x, order), ordered, sizes[-1]))
        result = self.node("MatMul", *matrices)
        return self.reshape(result, [*sizes[0][:-1], sizes[1][-1]], out.shape)

    def convolve(self, x: str, kernel: str, *, dimension_numbers: Any, **given: Any) -> str:
        y = self.node(
            "Conv",
            self.transpose(x, dimension_numbers.lhs_spec),
            self.transpose(kernel, dimension_numbers.rhs_spec),
            strides=given["window_strides"],
            pads=np.array(given["padding"]).T.ravel().tolist(),
            dilations=given["rhs_dilation"],
            group=given["feature_group_count"],
        )
        return self.transpose(y, np.argsort(dimension_numbers.out_spec))

    def pool(self, x: str, primitive: str, *, window_dimensions: Any, **given: Any) -> str:
        """Over the middle axes, as Flax pools."""
        size, rank = window_dimensions[1:-1], len(window_dimensions)
        window = {
            "kernel_shape": size,
            "strides": given["window_strides"][1:-1],
            "pads": np.array(given["padding"][1:-1]).T.ravel().tolist(),
        }
        order = [0, rank - 1, *range(1, rank - 1)]
        x = self.transpose(x, order)
        if primitive == "reduce_window_max":
            y = self.node("MaxPool", x, **window)
        else:
            mean = self.node("AveragePool", x, **window, count_include_pad=1)
            y = self.node("Mul", mean, np.float32(prod(size)))
        return self.transpose(y, np.argsort(order))


def _live(jaxpr: Any) -> list[Any]:
    """The equations that the outputs depend on."""
    needed, live = set(map(id, jaxpr.outvars)), []
    for equation in reversed(jaxpr.eqns):
        if needed.intersection(map(id, equation.outvars)):
            live.append(equation)
            needed.update(map(id, equation.invars))
    return live[::-1]
