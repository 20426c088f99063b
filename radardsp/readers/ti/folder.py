"""Which files in a folder make up one capture, and which side file describes it."""

import re
from dataclasses import astuple
from pathlib import Path

import numpy as np

from .config import Config
from .formats import parse
from .stream import PAYLOAD, nearly_whole

_NUMBERED = re.compile(r"(.*)_(\d+)")
_SIDE_FILE = re.compile(r"(?i)(.*?)(_?LogFile\.txt|\.mmwave\.json|\.cfg)")
_ROLLOVER = 10**9  # bytes: the capture card starts a new file near 1 GiB


def _capture_name(path: Path) -> str:
    numbered = _NUMBERED.fullmatch(path.stem)
    return numbered[1] if numbered else path.stem


def _binaries(folder: Path) -> list[Path]:
    return sorted(p for p in folder.iterdir() if p.suffix.lower() == ".bin" and p.name[0] != ".")


def only_capture(folder: Path) -> Path:
    """Return the first file of the folder's one capture."""
    files = _binaries(folder)
    names = {_capture_name(path).lower() for path in files}
    # Studio leaves its raw recording beside the file that it made from it.
    files = [p for p in files if not any(_capture_name(p).lower() == f"{n}_raw" for n in names)]
    if len({_capture_name(path) for path in files}) != 1:
        raise several_captures(folder, files)
    return files[0]


def several_captures(folder: Path, files: list[Path]) -> ValueError:
    names = ", ".join(path.name for path in files[:5])
    return ValueError(
        f"{folder} holds {len(files)} .bin files that are not one capture ({names}); name one"
    )


def numbered_parts(path: Path) -> dict[int, Path]:
    """Return the files that differ from this one only in their number."""
    name = _capture_name(path)
    found = ((_NUMBERED.fullmatch(p.stem), p) for p in _binaries(path.parent) if name != path.stem)
    return dict(sorted((int(match[2]), p) for match, p in found if match and match[1] == name))


def parts(path: Path, frame_bytes: int, frames: int, split: bool | None) -> list[Path]:
    """Return the capture's files in order. Numbered files may also be separate takes."""
    numbered = numbered_parts(path)
    if split is None and numbered:
        split = _is_split(path, numbered, frame_bytes, frames)
    if not split or not numbered:
        return [path]
    missing = next(number for number in range(len(numbered) + 1) if number not in numbered)
    if missing < len(numbered):
        raise ValueError(f"part {_capture_name(path)}_{missing}.bin of the capture is missing")
    return list(numbered.values())


def _is_split(path: Path, numbered: dict[int, Path], frame_bytes: int, frames: int) -> bool:
    if _capture_name(path).lower().endswith("_raw"):
        return True
    if len(numbered) == 1 or any(
        _side_files(p).get(p.stem.lower()) for p in [*numbered.values()][1:2]
    ):
        return False
    sizes = [part.stat().st_size for part in numbered.values()]
    if frames:  # with room for packet headers
        return sum(sizes) < 1.05 * frames * frame_bytes + PAYLOAD
    if sizes[0] > _ROLLOVER and max(sizes[:-1]) - min(sizes[:-1]) <= 2 * PAYLOAD:
        return True
    if all(nearly_whole(size, frame_bytes) for size in sizes):
        return False
    even = len(sizes) > 2 and max(sizes[:-1]) - min(sizes[:-1]) <= 2
    if even or nearly_whole(sum(sizes), frame_bytes):
        return True
    raise ValueError(
        f"{path.name} and the {len(sizes) - 1} file(s) numbered with it could be parts of one "
        "capture or separate takes; give split=True or split=False"
    )


def _side_files(path: Path) -> dict[str, list[Path]]:
    """Return the side files beside a capture by the name they start with, logs first."""
    found: dict[str, list[Path]] = {}
    for other in sorted(path.parent.iterdir(), key=lambda p: (p.suffix.lower() != ".txt", p)):
        if other.name[0] != "." and (match := _SIDE_FILE.fullmatch(other.name)):
            found.setdefault(match[1].lower(), []).append(other)
    return found


def find_config(path: Path) -> Config:
    """Read the side files named after the capture, or else all there are. They must agree."""
    by_name, name = _side_files(path), _capture_name(path).lower()
    own = (by_name.get(stem) for stem in (path.stem.lower(), name, name.removesuffix("_raw")))
    candidates = next(filter(None, own), None) or [p for ps in by_name.values() for p in ps]
    if not candidates:
        raise ValueError(
            f"{path.name} has no .cfg, LogFile.txt or .mmwave.json beside it, and a DCA1000 "
            "capture holds no settings; name its configuration with config="
        )
    configs, errors = {}, []
    for candidate in candidates:
        try:
            configs[candidate.name] = parse(candidate)
        except ValueError as error:
            errors.append(str(error))
    # A broken file gives way only to one that was written for the same capture.
    if errors and (not configs or len({_SIDE_FILE.sub(r"\1", p.name) for p in candidates}) > 1):
        raise ValueError(
            "; ".join(errors) + ("; name the right file with config=" if configs else "")
        )
    first, *others = configs.values()
    if not all(_agree(first, other) for other in others):
        raise ValueError(f"{', '.join(configs)} disagree; name the capture's own with config=")
    return first


def _agree(one: Config, other: Config) -> bool:
    """Compare to a part in a thousand, as a log holds the device's rounded values."""
    ours, theirs = (
        np.array([*profile, *masks, *rest], float)
        for profile, masks, *rest, _lanes in map(astuple, (one, other))
    )
    return ours.shape == theirs.shape and np.allclose(ours, theirs, 1e-3, 0, equal_nan=True)
