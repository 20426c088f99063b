"""Read a manifest, as a spreadsheet saves it, into a table of text indexed by line number."""

import csv
import io
import re
import warnings
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from unicodedata import normalize

import pandas as pd

MAPS = ("range_time", "doppler_time", "range_doppler")
SPAN = ("start", "end")

_SEPARATORS = ",;\t|"
_TAKEN = {"sample", "view", "y", "x", "channel", "recording"}
_MAX_BYTES = 2**28

Rows = dict[int, list[str]]


def column_name(heading: str) -> str:
    """Return the name that a manifest's column has in a study.

    Examples
    --------
    >>> [column_name(heading) for heading in (" Subject", "Doppler Time", "View")]
    ['subject', 'doppler_time', 'manifest_view']
    """
    name = " ".join(heading.lower().split())
    if (view := re.sub("[ -]", "_", name)) in (*MAPS, "micro_motion"):
        return view
    return f"manifest_{name}" if name in _TAKEN else name


def read_manifest(path: Path, keys: Sequence[str] = ("label",)) -> pd.DataFrame:
    """Return the rows below the header, which is the first line with one of ``keys`` as a cell."""
    if path.stat().st_size > _MAX_BYTES:
        raise ValueError(f"{path} is over {_MAX_BYTES >> 20} MB, too large for a manifest")
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise ValueError(f"{path} is not UTF-8 text; save it as 'CSV UTF-8' ({error})") from None
    try:
        return _table(_rows(text, keys))
    except (ValueError, csv.Error) as error:
        raise ValueError(f"{path}: {error}") from None


def with_seconds(table: pd.DataFrame) -> pd.DataFrame:
    """Turn ``start`` and ``end`` into numbers, NaN where they are left empty."""
    for name in table.columns.intersection(SPAN):
        text = table[name]
        # 1,250 is either 1.25 or 1250, unless another time shows that the comma is a decimal one.
        grouped = text.str.fullmatch(r"[1-9]\d{0,2},\d{3}")
        decimal_comma = (text.str.contains(",") & ~grouped).any()
        seconds = pd.to_numeric(text.str.replace(",", "."), errors="coerce").astype(float)
        bad = (text != "") & (~seconds.between(0, 1e12) | (grouped & (not decimal_comma)))
        if bad.any():
            raise ValueError(
                f"{name} must be seconds from 0 up, written like 12.5, but "
                + ", ".join(f"line {line} has {cell!r}" for line, cell in text[bad].head().items())
            )
        table = table.assign(**{name: seconds})
    return table


def folded(text: str) -> str:
    """Return what is left to compare once letter case and Unicode form are set aside."""
    return normalize("NFKC", text).casefold()


def one_spelling(column: pd.Series) -> pd.Series:
    """Give values that differ only in letter case or spacing their commonest spelling."""
    chosen: dict[str, str] = {}
    spelling, merged = {}, []
    for value, _ in Counter(column).most_common():
        tidy = normalize("NFC", " ".join(value.split()))
        spelling[value] = chosen.setdefault(folded(tidy), tidy)
        if spelling[value] != tidy:
            merged.append(f"{tidy!r} as {spelling[value]!r}")
    if merged:
        warnings.warn(f"{column.name}: reading {', '.join(merged)}", stacklevel=2)
    return column.map(spelling)


def _rows(text: str, keys: Sequence[str]) -> Rows:
    lines = io.StringIO(text).readlines()
    for skipped, line in enumerate(lines[:100]):
        for separator in _SEPARATORS:
            headings = [column_name(cell.strip().strip("\"'")) for cell in line.split(separator)]
            # One word alone could be a title, unless it is all that is asked for.
            if set(keys) & set(headings) and (sum(map(bool, headings)) > 1 or "label" not in keys):
                reader = csv.reader(lines[skipped:], delimiter=separator, skipinitialspace=True)
                rows = [(skipped + reader.line_num, list(map(str.strip, row))) for row in reader]
                return {number: row for number, row in rows if not _is_blank(row)}
    raise ValueError(
        f"no header with a {keys[0]!r} column; a manifest starts with a line such as "
        f"'path,subject,label', but this starts with {text.lstrip()[:60]!r}"
    )


def _is_blank(row: list[str]) -> bool:
    return not any(row) or (row[0].startswith("#") and not any(row[1:]))


def _table(rows: Rows) -> pd.DataFrame:
    header = rows.pop(min(rows))
    names = {index: column_name(heading) for index, heading in enumerate(header) if heading}
    if repeated := [name for name, count in Counter(names.values()).items() if count > 1]:
        raise ValueError(f"more than one column is named {repeated[0]!r}")
    width = max(names) + 1
    for line, row in rows.items():
        if any(row[width:]):
            raise ValueError(
                f"line {line} has a value beyond the last heading: {row}; "
                "name that column, or quote the value that holds a separator"
            )
        if any("\n" in cell and cell.count(",") + cell.count(";") >= width for cell in row):
            raise ValueError(f"a quotation mark before line {line} is never closed")
    # Manifests joined end to end repeat their header.
    body = {line: (row + [""] * width)[:width] for line, row in rows.items() if row != header}
    if not body:
        raise ValueError("there are no rows below the header")
    return pd.DataFrame.from_dict(body, orient="index")[list(names)].rename(columns=names)
