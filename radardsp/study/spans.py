"""Cut the labelled parts of recordings into samples."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from .recordings import Survey
from .settings import Settings

_ROUNDING = 0.5  # s by which a typed time may overshoot its recording


def span_faults(table: pd.DataFrame, recordings: Sequence[Survey | None]) -> list[str]:
    """Describe each row whose start and end do not lie in order within its recording."""
    faults = []
    given = table.reindex(columns=["start", "end"]).itertuples()
    for (line, start, end), recording in zip(given, recordings, strict=True):
        if recording:
            first, last = recording.start, recording.end
            start, end = np.nan_to_num(start, nan=first), np.nan_to_num(end, nan=last)
            inside = first - _ROUNDING <= start and end <= last + _ROUNDING
            if not (inside and max(start, first) < min(end, last)):
                faults.append(
                    f"line {line} has start {start:g} and end {end:g}, but they must be in order "
                    f"and within {recording.name}, which runs from {first:g} to {last:g} s"
                )
    return faults


def cut(
    table: pd.DataFrame, recordings: Sequence[Survey], settings: Settings
) -> tuple[pd.DataFrame, list[Survey]]:
    """Return a row for each sample, with its own start and end, and each one's recording.

    The last window of a span is moved back to end with it, so nothing is left over.
    """
    given = table.reindex(columns=["start", "end"]).to_numpy(float)
    starts = np.fmax(given[:, 0], [recording.start for recording in recordings])
    ends = np.fmin(given[:, 1], [recording.end for recording in recordings])
    lengths = np.minimum(ends - starts, settings.window or np.inf)
    hop = settings.hop or lengths / 2
    half_frames = np.array([recording.step / 2 for recording in recordings])
    counts = 1 + np.ceil((ends - starts - lengths - half_frames).clip(0) / hop)
    settings.refuse_too_many(counts.sum() * len(settings.views or ()))
    rows = np.repeat(np.arange(len(table)), counts.astype(int))
    hops = (np.arange(rows.size) - np.searchsorted(rows, rows)) * (hop + 0 * lengths)[rows]
    starts = np.minimum(starts[rows] + hops, (ends - lengths)[rows])
    samples = table.iloc[rows].assign(start=starts.round(9), end=(starts + lengths[rows]).round(9))
    return samples, [recordings[row] for row in rows.tolist()]
