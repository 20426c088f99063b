"""Kernels that read decimal numbers straight from the bytes of a log."""

import codecs
from functools import partial
from pathlib import Path

import numpy as np

from ..runtime import kernel
from .limits import refuse_oversize

_LF, _CR, _TAB, _SPACE, _QUOTE, _COMMA, _SEMICOLON, _PLUS, _MINUS, _POINT = b'\n\r\t ",;+-.'
_ZERO, _E, _I, _J = b"0eij"
_LOWER_CASE = 32
# For kernels that allocate nothing: counting references to the text took two thirds of their time.
_scanner = partial(kernel, _nrt=False)


def read_log(path: Path) -> bytes:
    """Return a text file's bytes, without a byte-order mark."""
    refuse_oversize(path.stat().st_size)
    return path.read_bytes().removeprefix(codecs.BOM_UTF8)


def line_number(text: bytes, offset: int) -> int:
    """Return the line, counted from 1, that holds a byte."""
    return len(text[: offset + 1].splitlines())


@_scanner
def _byte(text: np.ndarray, at: int) -> int:
    """The end of the text reads as a line end, which stops every loop."""
    return int(text[np.uint64(at)]) if at < len(text) else _LF


@_scanner
def _digits(text: np.ndarray, at: int, value: float) -> tuple[float, int]:
    digit = _byte(text, at) - _ZERO
    while digit >= 0 and digit <= 9:
        value, at = 10.0 * value + digit, at + 1
        digit = _byte(text, at) - _ZERO
    return value, at


@_scanner
def _number(text: np.ndarray, start: int) -> tuple[float, int]:
    """Return the number at ``start`` and where it ends, which is ``start`` if there is none."""
    sign = _byte(text, start)
    first = start + ((sign == _MINUS) | (sign == _PLUS))
    value, at = _digits(text, first, 0.0)
    if at == first:
        return 0.0, start
    if _byte(text, at) == _POINT:
        point = at + 1
        value, at = _digits(text, point, value)
        value /= 10.0 ** (at - point)
    if _byte(text, at) | _LOWER_CASE == _E:
        power_sign = _byte(text, at + 1)
        first = at + 1 + ((power_sign == _MINUS) | (power_sign == _PLUS))
        power, at = _digits(text, first, 0.0)
        if at == first:
            return 0.0, start
        value *= 10.0 ** (-power if power_sign == _MINUS else power)
    return value * (1 - 2 * (sign == _MINUS)), at


@_scanner
def _after_padding(text: np.ndarray, at: int) -> int:
    while _byte(text, at) in (_SPACE, _COMMA, _TAB, _SEMICOLON, _QUOTE):
        at += 1
    return at


@kernel
def read_rows(text: np.ndarray, starts: np.ndarray, out: np.ndarray) -> np.ndarray:
    """Fill each row of ``out`` with the numbers from its start, and move the start past them.

    Returns how many each line gave: -1 where something else stands among them.
    """
    counts = np.empty(len(starts), np.int64)
    for row in range(len(starts)):
        at, count = starts[row], 0
        while count < out.shape[1]:
            first = _after_padding(text, at)
            if _byte(text, first) in (_LF, _CR):
                break
            value, end = _number(text, first)
            if end == first or first == at:
                count = -1
                break
            out[row, count] = value
            at, count = end, count + 1
        starts[row], counts[row] = at, count
    return counts


@_scanner
def read_complex_lines(text: np.ndarray, out: np.ndarray) -> tuple[int, int]:
    """Fill ``out`` from lines of ``a+bi`` or ``a``, skipping empty ones.

    Returns how many were read, and the offset of the first line that was not.
    """
    at = count = 0
    while at < len(text):
        line = at
        if _byte(text, at) in (_LF, _CR):
            at += 1
            continue
        first = _after_padding(text, at)
        real, at = _number(text, first)
        if at > first:
            imaginary, at = _imaginary_part(text, at)
            out[count] = complex(real, imaginary)
        filled = at > first
        at = _after_padding(text, at)
        if _byte(text, at) not in (_LF, _CR):
            return count, line
        at, count = at + 1, count + filled
    return count, len(text)


@_scanner
def _imaginary_part(text: np.ndarray, start: int) -> tuple[float, int]:
    at = start + (_byte(text, start) == _SPACE)
    sign = _byte(text, at)
    if sign in (_PLUS, _MINUS):
        first = at + 1 + (_byte(text, at + 1) == _SPACE)
        value, at = _number(text, first)
        if at > first and _byte(text, at) | _LOWER_CASE in (_I, _J):
            return value * (1 - 2 * (sign == _MINUS)), at + 1
    return 0.0, start
