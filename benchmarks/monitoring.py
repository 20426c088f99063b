"""The monitor on the SE-RCNet paper's radar: three views, and two decisions a second.

``python -m benchmarks.monitoring [HOURS]`` prints its speed, and its memory over that long.
"""

import sys
import time
from collections import deque
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

import radardsp as rd
import radarnets as rn

RADAR = rd.simulate.SENSORS["uwb"].radar
SECONDS = 120


def exported(path):
    """An MDSCNet for each view. Its speed does not depend on how well it is trained."""
    study = rd.simulate.study(subjects=3, takes=1, progress=False)
    rn.export(rn.fit(study, epochs=1, progress=False), path, overwrite=True)
    return path


def watch(model, raw, chunk=120, **options):
    frames = raw.values
    chunks = (frames[first : first + chunk] for first in range(0, len(raw), chunk))
    deque(rn.Monitor(model, radar=RADAR, **options).run(chunks), 0)


class Monitoring:
    timeout = 300

    def setup_cache(self):
        return exported(Path("monitor.onnx").absolute())

    def setup(self, path):
        self.model, self.raw = rn.load_model(path), rd.simulate.sequence(30)[0].load()
        watch(self.model, self.raw[:1500], scores=True)

    def time_30_seconds_of_every_window(self, path):
        watch(self.model, self.raw, scores=True)

    def time_30_seconds_of_events(self, path):
        watch(self.model, self.raw)

    def time_30_seconds_frame_by_frame(self, path):
        watch(self.model, self.raw, chunk=1)

    def peakmem_30_seconds(self, path):
        watch(self.model, self.raw, scores=True)


class Sequences:
    def setup(self):
        rd.simulate.sequence(10)

    def time_a_minute_of_uwb(self):
        rd.simulate.sequence(60)[0].load()


def report(model, hours):
    raw = rd.simulate.sequence(SECONDS, falls_per_hour=30)[0].load()
    for name, options in {
        "every window": {"scores": True},
        "events only": {},
        "every window, frame by frame": {"chunk": 1, "scores": True},
    }.items():
        times = []
        for _ in range(3):
            began = time.perf_counter()
            watch(model, raw, **options)
            times.append(time.perf_counter() - began)
        print(f"{name}: {SECONDS / min(times):.0f}x real time", flush=True)
    monitor = rn.Monitor(model, radar=RADAR)
    for hour in range(1, hours + 1):
        for _ in range(3600 // SECONDS):
            monitor.push(raw.values)
        print(f"hour {hour}: {psutil.Process().memory_info().rss / 1e6:.1f} MB", flush=True)


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        report(rn.load_model(exported(Path(folder, "m.onnx"))), int([*sys.argv, 0][1]))
