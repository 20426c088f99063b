"""Find out what a file or folder is, and hand it to its reader.

Readers are imported when they are needed, since each brings its own heavy library.
"""

from collections import ChainMap
from pathlib import Path
from typing import Any

import xarray as xr

from ..files import FilePath
from . import infineon, matrix, npy, xethru
from .recording import Recording
from .settings import Settings, checked, read_toml

_HEAD = 2**16  # bytes that are enough to know a format by
_RECORDINGS = {".nc", ".npy", ".npz", ".mat", ".dat", ".csv", ".tsv", ".txt", ".log"}


def read(
    path: FilePath, *, config: FilePath | None = None, live: bool = False, **settings: Any
) -> xr.DataArray:
    """Read a recording, as a file or a vendor's folder, into labelled raw frames.

    The format is found from the contents, and the radar's settings from the file and its side
    files. A setting that they lack is not guessed: the first step that needs it asks for it.
    Lost frames are gaps in the time axis, and ``attrs["health_*"]`` says what was left out.
    Large binary captures stay on disk, and are decoded block by block.

    Parameters
    ----------
    path
        A TI DCA1000, Infineon BGT60, Ancortek, PulsON, XeThru or SC1220 recording, frames from
        ``rd.save``, or a bare matrix in ``.npy``, ``.npz``, ``.mat`` or delimited text.
    config
        The vendor's side file, or a ``radar.toml``. By default both are looked for beside the
        recording.
    live
        The file may still be being written, or come from a failing radar: take the whole frames
        that are there, whatever a ``.npy`` header says, and let NaN and infinite samples in.
    **settings
        Any field of ``rd.UWB`` or ``rd.FMCW``, in SI units. These override the file, whereas
        ``radar.toml`` gives what it lacks. A bare matrix also takes ``kind`` ("uwb" or "fmcw"),
        ``dims`` (the names of its axes) and ``variable`` (its name, if the file holds several).

    Examples
    --------
    >>> import numpy as np
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     np.save(f"{folder}/scans.npy", np.zeros((51, 64)))
    ...     raw = read(f"{folder}/scans.npy", dims=("time", "range"), prf=25.0)
    >>> float(raw.time[-1]), raw.attrs["unknown_settings"]
    (2.0, 'carrier_frequency sample_rate range_start')
    """
    path, side_file = Path(path), Path(config) if config else None
    for named in filter(None, (path, side_file)):
        if not named.exists():
            raise FileNotFoundError(f"{named} does not exist")
    if side_file and side_file.suffix.lower() == ".toml":
        toml, side_file = side_file, None
    else:
        inside = path / "radar.toml"
        toml = inside if inside.is_file() else path.absolute().parent / "radar.toml"
    given = ChainMap(checked(settings), read_toml(toml) if toml.is_file() else {})
    if live:
        given["live"] = True
    try:
        found = (_read_folder if path.is_dir() else _read_file)(path, side_file, given)
        return found.labelled(given) if isinstance(found, Recording) else found
    except ValueError as error:
        if path.name not in str(error) and type(error) in (ValueError, matrix.UnknownLayout):
            error.args = (f"{path}: {error}",)
        raise


def _read_folder(folder: Path, config: Path | None, settings: Settings) -> Recording | xr.DataArray:
    if (by_kind := xethru.find(folder)) and not config:
        kind = next(iter(by_kind))
        return xethru.parse(by_kind[kind], kind, settings)
    if samples := infineon.find(folder):
        return _read_file(samples, config, settings)
    files = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    if any(path.suffix.lower() == ".bin" for path in files):
        return _read_ti(folder, config, settings)
    files = [path for path in files if path.suffix.lower() in _RECORDINGS and path.is_file()]
    if len(files) != 1:
        examples = f", such as {files[0].name}; read one, or predict by pattern" if files else ""
        raise ValueError(f"the folder holds {len(files)} files that may be recordings{examples}")
    return _read_file(files[0], config, settings)


def _read_file(path: Path, config: Path | None, settings: Settings) -> Recording | xr.DataArray:
    with path.open("rb") as file:
        head = file.read(_HEAD)
    if not head:
        raise ValueError("the file is empty")
    if path.suffix.lower() == ".bin":
        return _read_ti(path, config, settings)
    name = _format(path, head)
    if name == "NumPy" and (config.suffix.lower() == ".json" if config else infineon.matches(path)):
        return infineon.parse(path, config)
    if config and not name:
        return _read_ti(path, config, settings)
    if config:
        raise ValueError(f"this is a {name} file, not raw ADC words; {config.name} cannot apply")
    return _parse(name, path, head, settings)


def _format(path: Path, head: bytes) -> str | None:
    signatures = {b"\x93NUMPY": "NumPy", b"PK\3\4": "NumPy archive", b"MATLAB": "MATLAB"}
    suffixes = {".npy": "NumPy", ".npz": "NumPy archive", ".mat": "MATLAB", ".nc": "netCDF"}
    if kind := xethru.kind_of(path) or xethru.kind_in(head):
        return f"XeThru {kind}"
    signed = (name for signature, name in signatures.items() if head.startswith(signature))
    is_text = b"\0" not in head or b"IQ_DATA_START" in head  # a serial line adds NULs on a reset
    return next(signed, suffixes.get(path.suffix.lower(), "text" if is_text else None))


def _parse(
    name: str | None, path: Path, head: bytes, settings: Settings
) -> Recording | xr.DataArray:
    match name:
        case str() if name.startswith("XeThru "):
            return xethru.parse([path], name.removeprefix("XeThru "), settings)
        case "NumPy":
            return matrix.parse("NumPy matrix", npy.open_npy(path), settings)
        case "NumPy archive":
            array = matrix.choose(npy.load_npz(path), settings)
            return matrix.parse("NumPy matrix", array, settings)
        case "MATLAB":
            return _parse_matlab(path, settings)
        case "text":
            return _parse_text(path, head, settings)
        case "netCDF":
            from . import netcdf

            return netcdf.read(path, settings)
    from .ti.checks import identify

    raise ValueError(
        f"it is {identify(head) or 'in no format that rd.read knows'}. "
        "A TI capture ends in .bin or is given its config=, and text must be UTF-8"
    )


def _parse_matlab(path: Path, settings: Settings) -> Recording:
    from . import matlab, pulson

    variables = matlab.load(path)
    logs = [v for v in variables.values() if isinstance(v, dict) and pulson.holds_scans(v)]
    chosen = variables.get(settings.get("variable", ""))
    if isinstance(chosen, dict) and pulson.holds_scans(chosen):
        return pulson.parse_structs(chosen, settings)
    if len(logs) > 1 and chosen is None:
        raise ValueError("it holds several PulsON logs; name one with variable=...")
    if logs and chosen is None:
        return pulson.parse_structs(logs[0], settings)
    # The fields of a single struct count as variables, named as MATLAB would.
    variables |= {
        f"{name}.{field}": values[0]
        for name, struct in variables.items()
        if isinstance(struct, dict)
        for field, values in struct.items()
        if len(values) == 1
    }
    return matrix.parse("MATLAB matrix", matrix.choose(variables, settings), settings)


def _parse_text(path: Path, head: bytes, settings: Settings) -> Recording:
    from . import ancortek, delimited, pulson, socionext

    if pulson.matches(head):
        return pulson.parse_log(path, settings)
    if socionext.matches(head):
        return socionext.parse(path)
    if ancortek.matches(head):
        return ancortek.parse(path)
    if path.suffix.lower() in (".cfg", ".json", ".toml") or b"API:" in head:
        raise ValueError("it holds settings, not samples; give it as rd.read(samples, config=...)")
    return matrix.parse("text matrix", delimited.load(path), settings)


def _read_ti(path: Path, config: Path | None, settings: Settings) -> xr.DataArray:
    from .ti import read as read_capture

    return read_capture(path, config, settings)
