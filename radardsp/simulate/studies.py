"""A study of simulated people, made from their raw frames as a real one is."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

import pandas as pd
import xarray as xr

from ..study.building import from_recordings
from ..study.recordings import survey
from ..study.settings import Settings
from .actions import ACTIONS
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
    progress: bool = True,
    **options: Any,
) -> xr.DataArray:
    """Simulate each subject's takes of each action, and return them as ``rd.read_study`` would.

    Every take is 5 s of raw frames from :func:`recording`. ``options`` go to ``rd.maps``.

    Examples
    --------
    >>> study(subjects=2, takes=1, actions=["pick_up", "fall_sideways"], progress=False).shape
    (4, 3, 80, 80)
    """
    if subjects < 1 or takes < 1:
        raise ValueError(f"subjects is {subjects} and takes is {takes}, but both must be from 1 up")
    if not actions or not set(actions) <= set(ACTIONS):
        raise ValueError(f"actions is {actions!r}, but must list some of {', '.join(ACTIONS)}")
    settings = Settings(size=size, options=options)
    settings.refuse_too_many(3 * subjects * takes * len(actions))
    simulate = partial(recording, radar=radar, seed=seed)
    template = survey("", simulate(actions[0]), partial(simulate, actions[0]))
    rows, recordings = [], []
    for subject, action, take in product(range(subjects), actions, range(takes)):
        name = f"S{subject:02}-{action}-{take}"
        rows.append((f"S{subject:02}", action, str(take), name))
        load = partial(simulate, action, subject=subject, take=take)
        recordings.append(replace(template, name=name, fingerprint=name, load=load))
    table = pd.DataFrame(rows, columns=["subject", "label", "take", "recording"])
    return from_recordings(table, recordings, settings, progress=progress)
