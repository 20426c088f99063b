"""Run a numba kernel as an XLA operation, on XLA's own threads and without the GIL.

A kernel is called as ``kernel(buffers, plan, part, scratch)`` once for each part of each fold.
``buffers`` points to that fold's inputs and then its outputs; ``plan`` to its integer settings.
The structures used here are those of XLA's ``xla/ffi/api/c_api.h``, read as 64-bit words.
"""

import ctypes
import sys
import threading
from collections.abc import Sequence
from functools import cache
from typing import Any

import jax
import llvmlite.binding
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from radardsp.runtime import callback, cores, kernel
from radardsp.simd import at, instruction

_FRAME_EXTENSION, _FRAME_API, _FRAME_CONTEXT, _FRAME_FUTURE = 1, 2, 3, 21
_FRAME_INPUT_COUNT, _FRAME_INPUTS, _FRAME_OUTPUT_COUNT, _FRAME_OUTPUTS = 7, 9, 12, 14
_BUFFER_DATA, _BUFFER_RANK, _BUFFER_DIMS = 3, 4, 5
_API_SCHEDULE, _API_CREATE_FUTURE, _API_SET_AVAILABLE = 17, 19, 20
_EXTENSION_METADATA, _METADATA_VERSION, _VERSION = 3, 3, 3 << 32  # version 0.3

# The first input of every call: these five numbers, and then the kernel's own plan.
_KERNEL, _PARTS, _WORKERS, _SCRATCH, _LENGTH, _PLAN = range(6)
# What the threads of one call share, ending in the next part of each share. A table follows, with
# a row of buffer addresses for each fold.
_FINISHED, _JOINED, _USERS, _ITEMS, _SHARES, _API, _FUTURE, _HEADER, _COLUMNS, _NEXT = range(10)
_WORD = ir.IntType(64)
_floats = types.CPointer(types.float32)
_KERNEL_SIGNATURE = types.void(
    types.CPointer(_floats), types.CPointer(types.int32), types.int64, _floats
)

# Addresses differ between processes, so cached code finds them in this table, by its name.
_entry_points = (ctypes.c_void_p * 32)()
llvmlite.binding.add_symbol("radarnets_entry_points", ctypes.addressof(_entry_points))
_lock = threading.Lock()


@instruction(types.int64)
def _entry_point(builder: Any, slot: Any) -> Any:
    name = "radarnets_entry_points"
    table = builder.module.globals.get(name) or ir.GlobalVariable(builder.module, _WORD, name)
    return builder.load(builder.gep(table, [slot]))


@instruction(types.CPointer(types.int64))
def _words(builder: Any, address: Any) -> Any:
    return builder.inttoptr(address, _WORD.as_pointer())


@instruction(types.CPointer(types.int32))
def _integers(builder: Any, address: Any) -> Any:
    return builder.inttoptr(address, ir.IntType(32).as_pointer())


@instruction(types.int64)
def _fetch_add(builder: Any, counter: Any, amount: Any) -> Any:
    return builder.atomic_rmw("add", counter, amount, "acq_rel")


@instruction(types.void)
def _call_kernel(builder: Any, address: Any, *arguments: Any) -> None:
    signature = ir.FunctionType(ir.VoidType(), [_WORD] * len(arguments))
    builder.call(builder.inttoptr(address, signature.as_pointer()), arguments)


@instruction(types.CPointer(types.int64))
def _call_api(builder: Any, address: Any, *fields: Any) -> Any:
    """Call with a structure of these fields. Return it, with any error in place of its size."""
    words = [_WORD(8 * (2 + len(fields))), _WORD(0), *fields]
    structure = cgutils.alloca_once_value(builder, cgutils.pack_array(builder, words))
    structure = builder.bitcast(structure, _WORD.as_pointer())
    signature = ir.FunctionType(_WORD, [structure.type])
    error = builder.call(builder.inttoptr(address, signature.as_pointer()), [structure])
    builder.store(error, structure)
    return structure


_malloc: Any = types.ExternalFunction("malloc", types.int64(types.int64))
_free: Any = types.ExternalFunction("free", types.void(types.int64))
_madvise: Any = types.ExternalFunction(
    "madvise", types.int32(types.int64, types.int64, types.int32)
)
_current_core: Any = types.ExternalFunction("sched_getcpu", types.int32())
_LINUX, _HUGE_PAGE, _MADV_HUGEPAGE = sys.platform == "linux", 2**21, 14


def _work(address: int) -> None:
    """Take parts until none is left. Whoever ends the last one tells XLA, so nobody waits.

    Each core starts on the same share of the parts in every call, and so finds in its own cache
    what it wrote in the last. Then it helps with the other shares.
    """
    job = _words(address)
    items, shares = job[_ITEMS], job[_SHARES]
    worker = _fetch_add(at(job, _JOINED), 1)
    home = _current_core() if _LINUX else worker
    for turn in range(shares):
        share = (home + turn) % shares
        for _ in range(items):
            item = _fetch_add(at(job, _NEXT + share), 1)
            if item >= (share + 1) * items // shares:
                break
            _run_part(address, item, worker)
            if _fetch_add(at(job, _FINISHED), 1) == items - 1:
                _call_api(_words(job[_API])[_API_SET_AVAILABLE], job[_FUTURE])
    if _fetch_add(at(job, _USERS), -1) == 1:
        _free(address)


@kernel
def _run_part(address: int, item: int, worker: int) -> None:
    job = _words(address)
    header, table, columns = _integers(job[_HEADER]), _NEXT + job[_SHARES], job[_COLUMNS]
    fold, part = divmod(item, np.int64(header[_PARTS]))
    buffers = address + 8 * (table + fold * columns)
    scratch = job[table + columns - 1] + 4 * worker * header[_SCRATCH]
    function = _entry_point(np.int64(header[_KERNEL]))
    _call_kernel(function, buffers, job[_HEADER] + 4 * _PLAN, part, scratch)


@kernel
def _elements(buffer: Any) -> int:
    count = 1
    for axis in range(buffer[_BUFFER_RANK]):
        count *= _words(buffer[_BUFFER_DIMS])[axis]
    return count


@kernel
def _ask_for_huge_pages(start: int, size: int) -> None:
    """XLA maps its working memory anew for every call; small pages cost as much as a step."""
    if _LINUX and size >= _HUGE_PAGE // 4:
        first, last = start & -_HUGE_PAGE, (start + size) & -_HUGE_PAGE
        _madvise(first, last + _HUGE_PAGE - first, _MADV_HUGEPAGE)


def _handle(frame: Any) -> int:
    if frame[_FRAME_EXTENSION]:  # at registration, XLA asks which version we speak
        _words(_words(frame[_FRAME_EXTENSION])[_EXTENSION_METADATA])[_METADATA_VERSION] = _VERSION
        return 0
    inputs, outputs = _words(frame[_FRAME_INPUTS]), _words(frame[_FRAME_OUTPUTS])
    first = _words(inputs[0])
    header = _integers(first[_BUFFER_DATA])
    folds = _elements(first) // header[_LENGTH]
    input_count = frame[_FRAME_INPUT_COUNT] - 1
    columns = input_count + frame[_FRAME_OUTPUT_COUNT]
    items = folds * header[_PARTS]
    workers = min(header[_WORKERS], items)
    table = _NEXT + workers
    address = _malloc(8 * (table + folds * columns))
    job = _words(address)
    for column in range(columns):
        buffer = _words(
            inputs[column + 1] if column < input_count else outputs[column - input_count]
        )
        if column >= input_count:
            _ask_for_huge_pages(buffer[_BUFFER_DATA], 4 * _elements(buffer))
        for fold in range(folds):
            start = 4 * fold * (_elements(buffer) // folds)
            job[table + fold * columns + column] = buffer[_BUFFER_DATA] + start

    api = _words(frame[_FRAME_API])
    job[_FINISHED] = job[_JOINED] = 0
    job[_ITEMS], job[_SHARES], job[_USERS] = items, workers, workers
    for share in range(workers):
        job[_NEXT + share] = share * items // workers
    job[_API], job[_HEADER], job[_COLUMNS] = frame[_FRAME_API], first[_BUFFER_DATA], columns
    job[_FUTURE] = frame[_FRAME_FUTURE] = _call_api(api[_API_CREATE_FUTURE], 0)[2]
    for _ in range(workers - 1):
        if _call_api(api[_API_SCHEDULE], frame[_FRAME_CONTEXT], _entry_point(0), address)[0]:
            _fetch_add(at(job, _USERS), -1)  # XLA has no pool here
    _call_kernel(_entry_point(0), address)
    return 0


@cache
def _register() -> None:
    _entry_points[0] = callback(_work, types.void(types.int64)).address
    handler = callback(_handle, types.int64(types.CPointer(types.int64)))
    jax.ffi.register_ffi_target("radarnets", jax.ffi.pycapsule(handler.ctypes), platform="cpu")


def plan_reader(plan_type: Any) -> Any:
    """Return the function with which a kernel reads its plan, a named tuple of integers."""
    count = len(plan_type._fields)

    @instruction(types.NamedUniTuple(types.int64, count, plan_type))
    def read(builder: Any, plan: Any) -> Any:
        fields = (builder.load(builder.gep(plan, [_WORD(i)])) for i in range(count))
        return cgutils.pack_array(builder, [builder.sext(field, _WORD) for field in fields])

    return read


class Operation:
    """A kernel, which is compiled when it is first traced."""

    _defined = 0

    def __init__(self, function: Any) -> None:
        Operation._defined += 1
        self.slot, self.function = Operation._defined, function

    def __call__(
        self,
        inputs: Sequence[jax.Array],
        outputs: Sequence[tuple[int, ...]],
        plan: Sequence[int],
        parts: int,
        scratch: int = 0,
    ) -> Sequence[jax.Array]:
        """Return float32 arrays of the shapes ``outputs``. A thread has ``scratch`` floats."""
        with _lock:
            _register()
            _entry_points[self.slot] = callback(self.function, _KERNEL_SIGNATURE).address
        header = np.array([self.slot, parts, cores(), scratch, _PLAN + len(plan), *plan], np.int32)
        results = [jax.ShapeDtypeStruct(s, np.float32) for s in (*outputs, (cores(), scratch))]
        call = jax.ffi.ffi_call("radarnets", results, vmap_method="broadcast_all")
        return call(header, *inputs)[:-1]
