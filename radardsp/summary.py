"""What a recording holds, what it can resolve, and what is wrong with it."""

from collections.abc import Callable

import numpy as np
import xarray as xr

from .axes import require
from .dsp.blocks import Blocks, Series
from .dsp.ranging import carrier, mirrored_shares, range_step, top_speed
from .dsp.slow_time import default_length, timing


def summarise(raw: xr.DataArray) -> dict[str, str]:
    """Return facts by name. One that needs an unknown setting says so instead."""
    sizes = ", ".join(f"{dim} {size}" for dim, size in raw.sizes.items())
    simulated = ", simulated" if raw.attrs.get("simulated") else ""
    facts = {"format": raw.attrs["format"] + simulated, "shape": f"{sizes}; {raw.dtype}"}
    measures: dict[str, Callable[[xr.DataArray], str]] = {
        "duration": _duration,
        "carrier": lambda raw: f"{carrier(raw) / 1e9:.4g} GHz",
        "range resolution": _range_resolution,
        "range limits": _range_limits,
        "velocity resolution": _velocity_resolution,
        "velocity limits": _velocity_limits,
    }
    for name, measure in measures.items():
        try:
            facts[name] = measure(raw)
        except ValueError as error:
            facts[name] = f"unknown: {str(error).partition(',')[0].removeprefix('this step ')}"
    if unknown := raw.attrs.get("unknown_settings"):
        facts["unknown settings"] = unknown.replace(" ", ", ")
    return facts | _health(raw)


def describe_breathing(found: xr.Dataset) -> str:
    """Put what ``rd.breathing`` returns into words, with a line for each recording."""
    lines = []
    columns = (found[name].values.flat for name in ("present", "motion", "rate", "range"))
    for present, motion, rate, distance in zip(*columns, strict=True):
        if present:
            lines.append(f"someone breathes {60 * rate:.1f} times a minute at {distance:.2f} m")
        elif motion:
            lines.append("no breathing found, but something moves: it may be a restless person")
        else:
            lines.append("no breathing found, and nothing moves")
    return "\n".join(line + " (simulated)" * ("simulated" in found.attrs) for line in lines)


def _duration(raw: xr.DataArray) -> str:
    blocks = Blocks(raw)
    if blocks.rows == 1:
        return "a single frame"
    frames = timing(raw, blocks.slow)
    return f"{(frames.slots[-1] + 1) * frames.step:.5g} s at {1 / frames.step:.4g} Hz"


def _range_resolution(raw: xr.DataArray) -> str:
    pulsed = "slope" not in raw.coords
    return f"{range_step(raw):.3g} m" + " between bins; the pulse may be wider" * pulsed


def _range_limits(raw: xr.DataArray) -> str:
    if "range" in raw.dims:
        near, far = require(raw, "range")[[0, -1]]
    else:
        near, far = 0, range_step(raw) * raw.sizes["fast_time"] / (1 + (raw.dtype.kind != "c"))
    return f"{near:.3g} to {far:.3g} m"


def _velocity_limits(raw: xr.DataArray) -> str:
    return f"+-{top_speed(raw, timing(raw, Blocks(raw).pulses).step):.3g} m/s"


def _velocity_resolution(raw: xr.DataArray) -> str:
    blocks = Blocks(raw)
    period = timing(raw, blocks.pulses).step
    pulses = blocks.chirps if blocks.bursts else min(default_length(period), blocks.rows)
    over = "a burst" if blocks.bursts else "the default window"
    return f"{2 * top_speed(raw, period) / pulses:.3g} m/s over {over} of {pulses} pulses"


def _health(raw: xr.DataArray) -> dict[str, str]:
    health = {"lost frames": "none found", "clipping": _clipping(raw), "short tail": "none"}
    if "fast_time" in raw.dims and raw.dtype.kind == "c":
        health["IQ order"] = _iq_order(raw)
    for key, note in raw.attrs.items():
        if key.startswith("health_"):
            health[key.removeprefix("health_").replace("_", " ").replace("iq", "IQ")] = note
    return health


def _clipping(raw: xr.DataArray) -> str:
    if (full_scale := raw.attrs.get("full_scale")) is None:
        return "not checked, as the file states no full scale"
    blocks = Blocks(raw)

    def count(series: Series, span: tuple[int, int]) -> int:
        block = blocks.read(series, *span)
        level = np.maximum(np.abs(block.real), np.abs(block.imag))
        return int(np.count_nonzero(level >= 0.999 * full_scale))

    clipped = sum(blocks.map(count, list(blocks.spans(0, blocks.rows))))
    share = f"{100 * clipped / raw.size:.2g}%"
    return f"{clipped:,} samples ({share}) are at full scale" if clipped else "none"


def _iq_order(raw: xr.DataArray) -> str:
    negative, _ = mirrored_shares(Blocks(raw).first_pulses())
    suspect = f"suspect: {negative:.0%} of the power is at negative beat frequency"
    return suspect if negative >= 0.8 else "plausible"
