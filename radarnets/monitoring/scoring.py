"""How a monitor's events compare with the labels of continuous recordings."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import gammaincinv

from radardsp.files import FilePath
from radardsp.study import checks
from radardsp.study.manifest import SPAN, folded, read_manifest
from radardsp.study.reading import tidied
from radardsp.study.recordings import Survey, open_recording
from radardsp.study.sources import open_all
from radardsp.study.spans import span_faults

from ..deploy.loading import load_model
from ..deploy.model import Model
from ..results.falls import is_fall
from .events import Event
from .monitor import Monitor

_VERSION = 1


def score_events(
    model: Model | FilePath,
    recordings: FilePath | Iterable[tuple[xr.DataArray, pd.DataFrame]],
    *,
    tolerance: float | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Replay labelled recordings through a `Monitor`, and compare its events with the labels.

    An event finds a labelled span if it is told between the span's start and ``tolerance`` seconds
    after its end; by default, one window. Every other event is a false alarm, and so is a second
    one for the same span. Whatever has no label counts as a time in which nothing happened.

    Parameters
    ----------
    recordings
        A manifest with ``path``, ``label``, ``start`` and ``end``, or pairs of raw frames and a
        table with the last three.
    **options
        Passed to `Monitor`.

    Returns
    -------
    ``hours``, the ``fault_hours`` among them, and the scores of ``falls`` (any kind for any kind)
    and of the other ``classes``. ``delay`` is in seconds from a span's start.

    Examples
    --------
    >>> import radardsp as rd, radarnets as rn
    >>> study = rd.simulate.study(subjects=3, takes=1, size=16, progress=False).isel(view=[0])
    >>> model = rn.fit(study, epochs=1, progress=False)
    >>> score_events(model, [rd.simulate.sequence(9.0)])["hours"]
    0.0025
    """
    model = load_model(model) if isinstance(model, str | PathLike) else model
    monitor = Monitor(model, **options)
    if tolerance is None:
        tolerance = model.study_settings["grid"].duration
    elif not 0 <= tolerance < np.inf:
        raise ValueError(f"tolerance is {tolerance!r}, but must be a number of seconds from 0 up")
    pairs = _listed(Path(recordings)) if isinstance(recordings, str | PathLike) else recordings
    falls, by_name = set(map(folded, monitor.falls)), options.get("falls") is None
    tallies = {name: Tally() for name in (None, *monitor.classes) if name not in monitor.falls}
    seconds, faulty, simulated = 0.0, 0.0, False
    for raw, labels in pairs:
        events = list(Monitor(model, **options).run(raw))
        first, last = events[0].time, events[-1].time
        spans = labels.reindex(columns=SPAN).fillna({"start": first, "end": last}).to_numpy(float)
        names = labels["label"].astype(str)
        for name, tally in tallies.items():
            if name is None:
                own = names.map(lambda text: folded(text) in falls or (by_name and is_fall(text)))
                times = [event.time for event in events if event.event == "fall"]
            else:
                own = names.map(folded) == folded(name)
                told = (event for event in events if event.event in ("activity", "posture"))
                times = [event.time for event in told if event.label == name]
            tally.add(spans[own.to_numpy(bool)], times, tolerance)
        seconds, faulty = seconds + last - first, faulty + _seconds_in_fault(events)
        simulated |= bool(raw.attrs.get("simulated"))
    if not seconds:
        raise ValueError("there are no recordings to score")
    return {
        "format_version": _VERSION,
        "simulated": simulated,
        "hours": round(seconds / 3600, 6),
        "fault_hours": round(faulty / 3600, 6),
        "falls": tallies.pop(None).scores(seconds / 3600),
        "classes": {name: tally.scores(seconds / 3600) for name, tally in tallies.items()},
    }


@dataclass
class Tally:
    """The labelled spans and the alarms of one kind of event, matched one to one."""

    spans: int = 0
    false_alarms: int = 0
    delays: list[float] = field(default_factory=list)

    def add(self, spans: np.ndarray, alarms: Sequence[float], tolerance: float) -> None:
        """Count one recording. Spans that overlap are one event."""
        waiting: list[list[float]] = []
        for start, end in sorted(spans.tolist()):
            if waiting and start < waiting[-1][1]:
                waiting[-1][1] = max(end, waiting[-1][1])
            else:
                waiting.append([start, end])
        self.spans += len(waiting)
        waiting.reverse()
        for time in sorted(alarms):
            while waiting and waiting[-1][1] + tolerance < time:
                waiting.pop()
            if waiting and waiting[-1][0] <= time:
                self.delays.append(time - waiting.pop()[0])
            else:
                self.false_alarms += 1

    def scores(self, hours: float) -> dict[str, Any]:
        delays, alarms = self.delays, self.false_alarms
        return {
            "events": self.spans,
            "detected": len(delays),
            "recall": len(delays) / self.spans if self.spans else None,
            "false_alarms": alarms,
            "false_alarms_per_hour": alarms / hours,
            # One-sided, for a Poisson count: a short test without an alarm proves little.
            "false_alarms_per_hour_95": float(gammaincinv(alarms + 1, 0.95)) / hours,
            "delay": round(float(np.median(delays)), 3) if delays else None,
            "longest_delay": round(max(delays), 3) if delays else None,
        }


def _seconds_in_fault(events: list[Event]) -> float:
    total, since = 0.0, None
    for event in events:
        if event.event == "fault" and since is None:
            since = event.start
        elif event.event in ("recovered", "ended") and since is not None:
            total, since = total + event.time - since, None
    return total


def _listed(manifest: Path) -> Iterator[tuple[xr.DataArray, pd.DataFrame]]:
    """Check the whole manifest, and then open its recordings one at a time."""
    table, folder = tidied(read_manifest(manifest)), manifest.parent
    if "path" not in table:
        raise ValueError(f"{manifest} needs a 'path' column of recordings")

    def survey(path: Path) -> Survey:
        return open_recording(path, folder, 0, doppler=True)

    found, faults = open_all(table[["path"]], folder, survey, scheduler=None, progress=False)
    faults += checks.empty_cells(table, ["path", "label"])
    faults += span_faults(table, [found.get(name) for name in table["path"]])
    checks.report(manifest, faults, [])
    # One file under two spellings of its path is still one recording.
    for _, rows in table.groupby([found[name].fingerprint for name in table["path"]], sort=False):
        yield found[rows["path"].iloc[0]].load(), rows
