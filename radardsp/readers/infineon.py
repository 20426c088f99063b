"""Infineon BGT60 recordings: a folder for each sensor, with ``radar.npy`` and ``config.json``."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from .clocks import slots_from
from .npy import NpyFile, check_size, open_npy
from .recording import Recording, frames_on_disk, short_tail

NAME = "Infineon BGT60"
_TOP, _MIDDLE = 4095, 2048  # of the 12-bit ADC


def find(folder: Path) -> Path | None:
    """Return the samples of the one sensor in a recording's folder or in a sensor's."""
    found = [*folder.glob("radar.npy"), *sorted(folder.glob("RadarIfx*/radar.npy"))]
    if len(found) > 1:
        names = ", ".join(path.parent.name for path in found)
        raise ValueError(f"it holds several sensors; read one of the folders {names}")
    return found[0] if found else None


def matches(path: Path) -> bool:
    """Tell a sensor's samples from a bare matrix."""
    return path.name == "radar.npy" and (
        path.with_name("config.json").is_file() or path.parent.name.startswith("RadarIfx")
    )


def parse(path: Path, config: Path | None) -> Recording:
    """Return the frames in ADC counts about mid-scale, whichever scale the file has."""
    file = open_npy(path)
    if len(file.shape) != 4 or 0 in file.shape or file.dtype.kind not in "iuf":
        raise ValueError(
            f"it holds {file.dtype} of shape {file.shape}, but a BGT60 records real samples "
            "as (frames, antennas, chirps, samples)"
        )
    count, losses = _whole_frames(file)
    stated: dict[str, float | None] = {}
    antennas: dict[str, Any] = {"rx": np.arange(1, file.shape[1] + 1)}
    if config or path.with_name("config.json").is_file():
        stated, antennas = _read_config(config or path.with_name("config.json"), file.shape)
    shape = (count, *map(len, antennas.values()), *file.shape[2:])
    gain, offset = _to_counts(file.rows(0, 1))

    def decode(start: int, stop: int) -> np.ndarray:
        counts = file.rows(start, stop).astype(np.float32, order="C")
        if gain != 1:
            counts *= gain
        counts += offset
        if not -_MIDDLE - 1 <= counts.min() <= counts.max() <= _MIDDLE:
            raise ValueError(f"frames {start} to {stop} hold samples that no 12-bit ADC gives")
        return counts.reshape(-1, *shape[1:])

    slots = None
    stamps = path.with_name("radar_timestamp.csv")
    if stamps.is_file() and count > 2 and (period := stated.get("frame_period")):
        try:
            slots = _slots(stamps, count, period)
        except ValueError as error:
            losses["timestamps"] = f"lost frames cannot be found, because in {stamps.name} {error}"
    return Recording(
        NAME,
        "fmcw",
        frames_on_disk(("frame", *antennas, "chirp", "fast_time"), shape, decode),
        stated,
        slots=slots,
        coords=antennas,
        attrs={"full_scale": _TOP - _MIDDLE},
        losses=losses,
    )


def _whole_frames(file: NpyFile) -> tuple[int, dict[str, str]]:
    count, rest = divmod(file.bytes_held, file.row_bytes)
    # A recording that was cut short keeps its frames, unless the header is far from the truth.
    if file.fortran_order or not 0 < count < file.shape[0] <= 100 * count:
        check_size(file.shape, file.dtype, file.bytes_held)
        return count, {}
    note = f"the header announces {file.shape[0]} frames, but the file holds {count}"
    return count, short_tail(rest, file.row_bytes, "bytes") or {"short_tail": note}


def _to_counts(frame: np.ndarray) -> tuple[float, float]:
    """Return gain and offset. The signal swings about mid-scale, so its mean shows the scale."""
    if frame.dtype.kind != "f" or np.abs(frame).max() > 1.5:
        return 1, -_MIDDLE if frame.dtype.kind == "u" or frame.min() >= 0 else 0
    if frame.min() >= 0 and frame.mean() > 0.25:
        return _TOP, -_MIDDLE
    return _TOP / 2, _TOP / 2 - _MIDDLE


def _read_config(
    config: Path, shape: tuple[int, ...]
) -> tuple[dict[str, float | None], dict[str, Any]]:
    """Return the settings and the antennas' numbers, having checked them against the samples."""
    try:
        given = json.loads(config.read_text(encoding="utf-8-sig"))
        given = given["device_config"]["fmcw_single_shape"]
        stated = _settings(given)
        rx, tx = [int(n) for n in given["rx_antennas"]], given.get("tx_antennas", [1])
        antennas = {"rx": rx}
        if len(tx) > 1 and shape[1] != len(rx):
            # The config does not say whether its chirp time covers one transmitter or all.
            antennas, stated["chirp_period"] = {"tx": tx, "rx": rx}, None
        channels = len(rx) * len(antennas.get("tx", [1]))
        expected = (channels, given["num_chirps_per_frame"], given["num_samples_per_chirp"])
    except KeyError as error:
        raise ValueError(f"{config.name} is not a BGT60's settings: it lacks {error}") from error
    except (ValueError, TypeError, AttributeError, ArithmeticError) as error:
        raise ValueError(f"{config.name} is not a BGT60's settings: {error}") from error
    if expected != shape[1:]:
        raise ValueError(
            f"{config.name} describes frames of {expected} (antennas, chirps, samples), "
            f"but the file's are {shape[1:]}"
        )
    return stated, antennas


def _settings(given: Mapping[str, Any]) -> dict[str, float | None]:
    def number(*names: str) -> float | None:
        return next((float(given[name]) for name in names if name in given), None)

    start = number("start_frequency_Hz", "lower_frequency_Hz")
    end = number("end_frequency_Hz", "upper_frequency_Hz")
    rate = number("sample_rate_Hz")
    slope = None
    if start and end and rate:  # the vendor counts the whole sweep as sampled
        slope = (end - start) * rate / given["num_samples_per_chirp"]
    return {
        "start_frequency": start,
        "slope": slope,
        "sample_rate": rate,
        "chirp_period": number("chirp_repetition_time_s"),
        "frame_period": number("frame_repetition_time_s"),
    }


def _slots(stamps: Path, count: int, period: float) -> np.ndarray:
    """Find lost frames from the host's time stamps, in seconds, ms, us or ns."""
    lines = stamps.read_text(encoding="utf-8-sig").split()
    if len(lines) < count:
        raise ValueError(f"there are {len(lines)} times for {count} frames")
    times = np.array([float(line.split(",")[0]) for line in lines[:count]])
    step = (times[-1] - times[0]) / (count - 1) / period
    if not (step > 0 and np.isfinite(times).all() and (np.diff(times) >= 0).all()):
        raise ValueError("the times do not rise")
    times = times / period / 1000.0 ** round(np.log10(step) / 3)
    lag = times - np.arange(count)
    # A frame that was only late is followed by others on time; after a lost one all stay late.
    lost = np.rint(np.diff(np.minimum.accumulate(lag[::-1])[::-1]))
    if np.count_nonzero(lost) > count / 2 or abs(lag[-1] - lag[0] - lost.sum()) > 2 + count / 20:
        raise ValueError(f"the times do not follow the frame period of {period:g} s")
    return slots_from(1 + lost, "time")
