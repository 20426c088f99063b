"""Raw pointers and vectors of floats for numba.

LLVM maps a vector to whatever the processor has: a `Vector` of 16 floats is one AVX-512, two AVX2
or four NEON registers. Loops that keep many values in registers use narrow vectors instead.
"""

import operator
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import llvmlite.binding
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

LANES = 16
NARROW = 16 if llvmlite.binding.get_host_cpu_features().get("avx512f") else 8
VECTOR = ir.VectorType(ir.FloatType(), LANES)

inline = njit(inline="always")

# A raw float32 pointer and a vector, as kernels see them.
Pointer = Any
Vector = Any


class _VectorType(types.Type):
    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        super().__init__(f"float32x{lanes}")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _VectorType) -> None:
        super().__init__(manager, vector, ir.VectorType(ir.FloatType(), vector.lanes))


def instruction(result: Any = None) -> Callable[[Callable[..., Any]], Any]:
    """Make ``emit(builder, *llvm_values)`` callable from kernels.

    ``result`` is the numba type that it returns; by default, that of its first argument.
    """

    def decorate(emit: Callable[..., Any]) -> Any:
        def typer(_: Any, *arguments: Any) -> Any:
            def generate(context: Any, builder: Any, _: Any, packed: Any) -> Any:
                value = emit(builder, *cgutils.unpack_tuple(builder, packed[0]))
                return context.get_dummy_value() if result is types.void else value

            packed = types.StarArgTuple.from_types([types.unliteral(a) for a in arguments])
            return (packed[0] if result is None else result)(packed), generate

        return intrinsic(typer)

    return decorate


def emit_load(builder: Any, pointer: Any, index: Any, lanes: int = LANES) -> Any:
    vector = ir.VectorType(ir.FloatType(), lanes)
    return builder.load(
        builder.bitcast(builder.gep(pointer, [index]), vector.as_pointer()), align=4
    )


def emit_store(builder: Any, pointer: Any, index: Any, value: Any) -> None:
    builder.store(
        value, builder.bitcast(builder.gep(pointer, [index]), value.type.as_pointer()), align=4
    )


def emit_splat(builder: Any, value: Any, lanes: int = LANES) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, lanes)(None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), lanes)(None))


load = instruction(_VectorType(LANES))(emit_load)
splat = instruction(_VectorType(LANES))(emit_splat)
load_narrow = instruction(_VectorType(NARROW))(partial(emit_load, lanes=NARROW))
splat_narrow = instruction(_VectorType(NARROW))(partial(emit_splat, lanes=NARROW))
store = instruction(types.void)(emit_store)


@instruction(_VectorType(LANES))
def zeros(builder: Any) -> Vector:
    return VECTOR(None)


@instruction()
def at(builder: Any, pointer: Pointer, index: Any) -> Pointer:
    """The address of ``pointer[index]``."""
    return builder.gep(pointer, [index])


@instruction()
def if_less(builder: Any, left: Vector, right: Vector, then: Vector, otherwise: Vector) -> Vector:
    """``where(left < right, then, otherwise)``."""
    return builder.select(builder.fcmp_ordered("<", left, right), then, otherwise)


@instruction(types.void)
def store_less(builder: Any, bools: Pointer, index: Any, count: Any, x: Vector, y: Vector) -> None:
    """``bools[index:][:count] = x < y``, in as many lanes as there are."""
    flags = ir.VectorType(ir.IntType(8), LANES)
    less = builder.zext(builder.fcmp_ordered("<", x, y), flags)
    start = builder.gep(builder.bitcast(bools, flags.element.as_pointer()), [index])
    with builder.if_else(builder.icmp_signed(">=", count, count.type(LANES))) as (whole, part):
        with whole:
            builder.store(less, builder.bitcast(start, flags.as_pointer()), align=1)
        with part, cgutils.for_range(builder, count) as loop:
            builder.store(
                builder.extract_element(less, loop.index), builder.gep(start, [loop.index])
            )


def emit_prefetch(builder: Any, pointer: Pointer, index: Any) -> None:
    """Start to fetch the cache line of ``pointer[index]``, which need not be a valid address."""
    address = builder.gep(pointer, [index])
    read, to_second_level, data = (ir.IntType(32)(flag) for flag in (0, 2, 1))
    signature = ir.FunctionType(ir.VoidType(), [address.type, read.type, read.type, read.type])
    function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
    builder.call(function, [address, read, to_second_level, data])


prefetch = instruction(types.void)(emit_prefetch)


def _define_operator(symbol: Callable[..., Any], name: str) -> None:
    apply = instruction()(lambda builder, x, y: getattr(builder, name)(x, y, flags=["contract"]))

    @overload(symbol)
    def _(x: Any, y: Any) -> Any:
        def implementation(x: Any, y: Any) -> Any:
            return apply(x, y)

        return implementation if isinstance(x, _VectorType) and x == y else None


_define_operator(operator.add, "fadd")
_define_operator(operator.iadd, "fadd")
_define_operator(operator.mul, "fmul")
_define_operator(operator.sub, "fsub")


def _address(_: Any, array: Any) -> Any:
    """The start of a C-ordered array as a float32 pointer. The caller keeps the array alive."""
    pointer = types.CPointer(types.float32)

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        return builder.bitcast(data, context.get_value_type(pointer))

    return (pointer(array), generate) if array.layout == "C" else None


address: Any = intrinsic(_address)


def shuffle(lanes: Iterable[int]) -> Any:
    """Return ``pick(x, y)``, which is ``concatenate([x, y])[lanes]``."""
    mask = ir.VectorType(ir.IntType(32), LANES)(list(lanes))
    return instruction()(lambda builder, x, y: builder.shuffle_vector(x, y, mask))


@instruction(_VectorType(LANES))
def load_signed(builder: Any, pointer: Pointer, index: Any, unused: Any) -> Vector:
    """Convert 16 int16 words, whose top ``unused`` bits are first filled with the sign."""
    words = ir.VectorType(ir.IntType(16), LANES)
    start = builder.gep(builder.bitcast(pointer, words.element.as_pointer()), [index])
    values = builder.load(builder.bitcast(start, words.as_pointer()), align=2)
    shift = builder.insert_element(words(None), builder.trunc(unused, words.element), index.type(0))
    shift = builder.shuffle_vector(shift, shift, ir.VectorType(ir.IntType(32), LANES)(None))
    return builder.sitofp(builder.ashr(builder.shl(values, shift), shift), VECTOR)
