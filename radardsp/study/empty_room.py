"""An empty-room recording as plain data: its mean pulse, which is all that maps subtract."""

from typing import Any

import numpy as np
import xarray as xr

from ..dsp.blocks import Blocks, undamaged


def to_record(empty: xr.DataArray) -> dict[str, Any]:
    """Keep the recording's layout, so that it fits the same frames as before."""
    empty = undamaged(empty)
    blocks = Blocks(empty)
    averaged = [dim for dim in dict.fromkeys([blocks.slow, blocks.pulses]) if dim in empty.dims]
    parts = [{blocks.slow: slice(*span)} for span in blocks.spans(0, blocks.rows)]
    wide = np.promote_types(blocks.dtype, np.float64)
    total: Any = sum(
        empty.variable.isel(part, missing_dims="ignore").astype(wide).sum(averaged, skipna=False)
        for part in parts
    )
    mean = (total / (blocks.rows * blocks.chirps)).values.astype(blocks.dtype)
    first = empty.isel(dict.fromkeys(averaged, 0), drop=True)
    return {
        "dims": list(first.dims),
        "real": mean.real.tolist(),
        "imag": mean.imag.tolist() if np.iscomplexobj(mean) else None,
        "coords": {name: [c.dims, c.values.tolist()] for name, c in first.coords.items()},
    }


def from_record(record: dict[str, Any]) -> xr.DataArray:
    """Return a recording of one pulse."""
    mean = np.array(record["real"], np.float32)
    if record["imag"] is not None:
        mean = mean + 1j * np.array(record["imag"], np.float32)
    coords = {name: (tuple(dims), values) for name, (dims, values) in record["coords"].items()}
    slow = "frame" if "chirp" in record["dims"] else "time"
    return xr.DataArray(mean, coords, record["dims"]).expand_dims({slow: [0.0]})
