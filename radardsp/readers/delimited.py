"""A matrix of real or complex numbers as text, as programs and spreadsheets save it."""

import re
from pathlib import Path

import numpy as np

from .limits import refuse_oversize

_ROW = re.compile(r"[-+\d\s.,;|()eEijIJ]*\d[-+\d\s.,;|()eEijIJ]*")
_COMMENT = re.compile(r"%|#(?!N/A|[A-Z/0]+[!?])")  # a spreadsheet's #REF! is a cell
_QUOTED_COMMA = re.compile(r'"[-\d.]+,[\d.,]+"')
_AXIS_NAME = re.compile(r"\W*(t|time\w*|index|frame)\s*([,;|(\[\t ]|$)", re.IGNORECASE)


def load(path: Path) -> np.ndarray:
    """Return the matrix, without titles, a header, empty rows or row numbers."""
    refuse_oversize(path.stat().st_size)
    text = path.read_text(encoding="utf-8-sig", errors="replace").replace("\N{MINUS SIGN}", "-")
    lines = {
        number: stripped
        for number, line in enumerate(text.split("\n"), 1)
        if (stripped := line.rstrip(" \t\xa0,;|").strip()).strip('",;|\t ')
        and not _COMMENT.match(stripped)
    }
    numbers = list(lines)
    first = next((at for at, n in enumerate(numbers) if _is_samples(lines[n])), None)
    if first is None:
        raise ValueError("it is text, but neither a vendor's log nor rows of numbers")
    matrix = _matrix({number: lines[number] for number in numbers[first:]})
    header = lines[numbers[first - 1]] if first else ""
    if len(re.findall(r"[-\d.]+(?:[,;|\s]+|$)", header)) > 1 and not _is_header(header):
        raise ValueError(f"line {numbers[first - 1]} mixes numbers and text: {header[:60]!r}")
    named = bool(_AXIS_NAME.match(header)) and len(re.split(r"[,;|\s]+", header)) >= matrix.shape[1]
    return _without_axis(_without_axis(matrix.T, "column", named).T, "row", False)


def _is_samples(line: str) -> bool:
    """A header with an empty corner cell, as pandas writes, is not a row of samples."""
    row = re.sub(r'"|nan|inf', "", line, flags=re.IGNORECASE)
    return bool(_ROW.fullmatch(row)) and not line.startswith((",", ";"))


def _is_header(line: str) -> bool:
    """Tell names, or a corner cell and column numbers, from a first row that is damaged."""
    cells = re.split(r"[,;|\s]+", line.replace('"', ""))
    numeric = [cell for cell in cells if _ROW.fullmatch(cell)]
    return len(numeric) <= len(cells) / 2 or all(b == str(a) for a, b in enumerate(numeric))


def _matrix(lines: dict[int, str]) -> np.ndarray:
    sample = next(iter(lines.values()))
    delimiter = next((mark for mark in ";|\t," if mark in sample), None)
    text = "\n".join(lines.values())
    if delimiter != ",":
        text = _with_decimal_points(text)
    elif quoted := _QUOTED_COMMA.search(text):
        raise _ambiguous_comma(quoted[0])
    text = text.replace('"', "").lower()
    dtype: type = np.float64
    if ("i" in text or "j" in text) and re.search(r"[\d.][ij]", text):
        text = re.sub(r"(?<=\d) ?([-+]) (?=\d)", r"\1", text)
        text, dtype = re.sub(r"(?<=[\d.])i", "j", text).replace("+-", "-"), np.complex128
    rows = text.split("\n")
    try:
        return np.loadtxt(rows, dtype, delimiter=delimiter, comments=None, ndmin=2)
    except ValueError as error:
        # NumPy counts only the rows it was given, so find the line again.
        width = len(rows[0].split(delimiter))
        for number, row in zip(lines, rows, strict=True):
            if len(cells := row.split(delimiter)) != width:
                raise ValueError(
                    f"line {number} has {len(cells)} values, but the first row has {width}"
                ) from error
            try:
                np.array(cells, dtype)
            except ValueError as cell_error:
                raise ValueError(f"line {number}: {cell_error}") from error
        raise


def _with_decimal_points(text: str) -> str:
    """Where commas do not part the cells they are decimal, unless they may group thousands."""
    if "," not in text:
        return text
    if "." in text or not re.search(r",(\d{1,2}|\d{4,})\b|(\b0|\d{4}),", text):
        raise _ambiguous_comma(next(re.finditer(r"[-\d.]*,[\d,.]*", text))[0])
    return text.replace(",", ".")


def _ambiguous_comma(cell: str) -> ValueError:
    return ValueError(
        f"the comma in {cell} could be a decimal mark or group thousands; "
        "save the numbers with a decimal point and no grouping"
    )


def _without_axis(matrix: np.ndarray, name: str, named: bool) -> np.ndarray:
    """Drop a first row that only counts, and refuse one that holds times or ranges."""
    if len(matrix) < 2 or not (named or (_is_ramp(matrix[0]) and not _is_ramp(matrix[1]))):
        return matrix
    if matrix[0, 0] in (0, 1) and (np.diff(matrix[0]) == 1).all():
        return matrix[1:]
    raise ValueError(
        f"its first {name} ({matrix[0, 0].real:g}, ..., {matrix[0, -1].real:g}) is an axis, "
        f"not samples; delete that {name} and give the rate as a setting"
    )


def _is_ramp(values: np.ndarray) -> bool:
    steps = np.diff(values.real)
    return len(steps) >= 4 and bool(0 < 0.7 * steps.max() < steps.min())
