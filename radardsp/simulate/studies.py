"""A study of simulated people, made from their raw frames as a real one is."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

import pandas as pd
import xarray as xr

from ..cache import digest
from ..dsp.views import ChainName
from ..files import FilePath
from ..study.building import from_recordings
from ..study.recordings import survey
from ..study.settings import Settings
from ..workers import Scheduler
from .actions import ACTIONS
from .postures import CLASSES, FLOOR_RETURN, bedside
from .room import recording
from .sensors import Sensor


def study(
    *,
    subjects: int = 6,
    takes: int = 4,
    actions: Sequence[str] = tuple(ACTIONS),
    radar: str | Sensor = "uwb",
    size: int = 80,
    seed: int = 0,
    cache: FilePath | None = None,
    scheduler: Scheduler = None,
    progress: bool = True,
    **options: Any,
) -> xr.DataArray:
    """Simulate each subject's takes of each action, and return them as ``rd.read_study`` would.

    Every take is 5 s of raw frames from :func:`recording`. ``options`` go to ``rd.maps``;
    ``cache`` and ``scheduler`` are those of ``rd.read_study``.

    Examples
    --------
    >>> study(subjects=2, takes=1, actions=["pick_up", "fall_sideways"], progress=False).shape
    (4, 3, 80, 80)
    """
    if not actions or not set(actions) <= set(ACTIONS):
        raise ValueError(f"actions is {actions!r}, but must list some of {', '.join(ACTIONS)}")
    settings = Settings(size=size, options=options)
    simulate = partial(recording, radar=radar, seed=seed)
    return _study(
        simulate,
        actions,
        subjects,
        takes,
        settings,
        cache=cache,
        scheduler=scheduler,
        progress=progress,
    )


def bedside_study(
    *,
    subjects: int = 6,
    takes: int = 6,
    floor_return: float = FLOOR_RETURN,
    duration: float = 20.0,
    radar: str | Sensor = "bedside",
    views: Sequence[str] = ("range_time", "micro_motion"),
    chain: ChainName = "mdscnet",
    size: int = 80,
    seed: int = 0,
    cache: FilePath | None = None,
    scheduler: Scheduler = None,
    progress: bool = True,
) -> xr.DataArray:
    """Simulate each subject's takes of the five classes of :func:`bedside`, as a study.

    The views are the MDSCNet paper's range image, with the still body left in, and micro-motion.

    Examples
    --------
    >>> bedside_study(subjects=1, takes=1, size=32, progress=False).label.values.tolist()
    ['lying', 'long_sitting', 'standing', 'exited', 'fallen']
    """
    simulate = partial(
        bedside, floor_return=floor_return, duration=duration, radar=radar, seed=seed
    )
    settings = Settings(size=size, views=tuple(views), options={"chain": chain})
    return _study(
        simulate,
        CLASSES,
        subjects,
        takes,
        settings,
        cache=cache,
        scheduler=scheduler,
        progress=progress,
    )


def _study(
    simulate: "partial[xr.DataArray]",
    labels: Sequence[str],
    subjects: int,
    takes: int,
    settings: Settings,
    **running: Any,
) -> xr.DataArray:
    if subjects < 1 or takes < 1:
        raise ValueError(f"subjects is {subjects} and takes is {takes}, but both must be from 1 up")
    settings.refuse_too_many(3 * subjects * takes * len(labels))
    template = survey("", simulate(labels[0]), partial(simulate, labels[0]))
    template = replace(template, stamp=digest(simulate.func.__name__, simulate.keywords))
    rows, recordings = [], []
    for subject, label, take in product(range(subjects), labels, range(takes)):
        name = f"S{subject:02}-{label}-{take}"
        rows.append((f"S{subject:02}", label, str(take), name))
        load = partial(simulate, label, subject=subject, take=take)
        recordings.append(replace(template, name=name, fingerprint=name, load=load))
    table = pd.DataFrame(rows, columns=["subject", "label", "take", "recording"])
    return from_recordings(table, recordings, settings, **running)
