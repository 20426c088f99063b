"""Event recall, false alarms and delay on simulated days of people who were not trained on.

python -m benchmarks.fall_alarms [--training daily|isolated] [--hours 30] [--seed 1]
"""

import argparse
import json
from dataclasses import replace
from functools import partial
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import radardsp as rd
import radarnets as rn
from radardsp.simulate import ACTIONS, Sensor
from radardsp.study.building import from_recordings
from radardsp.study.recordings import survey
from radardsp.study.settings import Settings

# The paper's carrier and pulse rate as baseband, which simulates several times faster than RF.
BASEBAND = Sensor(rd.UWB(carrier_frequency=4.3e9, sample_rate=2e9, prf=240.0), 104)
SUBJECTS, TAKES, CLIP = 20, 5, 5.0
TRAINING_SEED = 7  # another room than that of the days, and other people


def isolated(radar, seed):
    """Clips of the ten actions alone, anywhere in the room: no idle class and no other movement."""
    rng, clips = np.random.default_rng(seed), []
    for subject, name, take in np.ndindex(SUBJECTS, len(ACTIONS), TAKES):
        name = list(ACTIONS)[name]
        action, across = ACTIONS[name], rng.uniform(-1.5, 1.5)
        place, heading = (rng.uniform(2.2, 5.2), across), rng.uniform(-180, 180)
        if name.startswith("walk"):
            heading, metres = action.heading + heading / 2, rng.uniform(1, 3)
            place = 3.7 + metres / 2 * np.cos(np.radians(heading)), across
            (move,) = action.moves
            move = move._replace(seconds=metres + 0.2, pose=move.pose._replace(travel=metres))
            action = replace(action, moves=(move,))
        action = replace(action, position=place, heading=heading)
        load = partial(
            rd.simulate.recording, action, radar=radar, subject=subject, take=take, seed=seed
        )
        clips.append((subject, name, 0.0, load))
    return _study(clips)


def daily(radar, seed):
    """Clips cut from labelled days, so turning, gestures and getting up are classes too."""
    rng, clips = np.random.default_rng(seed), []
    for subject in range(SUBJECTS):
        raw, labels = rd.simulate.sequence(
            3600, radar=radar, subject=subject, falls_per_hour=30, seed=seed
        )
        labels = labels[labels["label"] != "absent"]
        is_fall, is_walk = (labels["label"].str.startswith(word) for word in ("fall", "walk"))
        # A clip starts up to 2 s before its action. A walk is common, and may also be caught late.
        latest = labels["start"].mask(is_walk, labels["end"] - 1.2)
        starts = rng.uniform(labels["start"] - 2, np.fmax(latest, labels["start"])).round(1)
        falls = labels["start"][is_fall].to_numpy()[:, None]
        usable = (is_fall | ~((starts < falls) & (falls < starts + CLIP)).any(0)) & (starts < 3590)
        wanted = labels[usable].groupby("label").cumcount() < TAKES * (1 + 2 * is_walk[usable])
        for name, start in zip(
            labels["label"][usable][wanted], starts[usable][wanted], strict=True
        ):
            clips.append((subject, name, start, partial(raw.sel, time=slice(start, start + 6))))
    return _study(clips)


def _study(clips):
    table = pd.DataFrame(clips, columns=["subject", "label", "start", "load"])
    template = survey("", clips[0][3](), clips[0][3])
    recordings = [
        replace(template, name=str(n), load=load, start=start, end=start + CLIP)
        for n, (*_, start, load) in enumerate(clips)
    ]
    table = table.drop(columns="load").assign(recording=range(len(table)))
    return from_recordings(table, recordings, Settings(size=80, options={}), progress=True)


def days(hours, radar, seed):
    """One hour of each of as many people, none of whom is among the training subjects."""
    for subject in range(100, 100 + hours):
        yield rd.simulate.sequence(3600, radar=radar, subject=subject, seed=seed)


def main():
    trainings = {function.__name__: function for function in (daily, isolated)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--training", choices=trainings, default="daily")
    parser.add_argument("--radar", choices=["baseband", "uwb"], default="baseband")
    parser.add_argument("--hours", type=int, default=30)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    radar = BASEBAND if args.radar == "baseband" else args.radar
    with TemporaryDirectory() as folder:
        study = trainings[args.training](radar, TRAINING_SEED)
        rn.export(rn.fit(study), f"{folder}/model.onnx")
        model = rn.load_model(f"{folder}/model.onnx")
    print(json.dumps(rn.score_events(model, days(args.hours, radar, args.seed)), indent=2))


if __name__ == "__main__":
    main()
