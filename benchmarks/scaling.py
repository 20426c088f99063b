"""Time and memory of each stage of an evaluation, at the usual size and at ten times that.

Run ``python -m benchmarks.scaling``. The files hold noise, and need 7 GB of temporary space.
"""

import argparse
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import pandas as pd
from PIL import Image

import radardsp as rd
import radarnets as rn
from radardsp.study.manifest import MAPS

from .memory import peak_bytes

SAMPLES_PER_SUBJECT, CLASSES = 270, 10
RADAR = """kind = "uwb"
dims = ["time", "range"]
carrier_frequency = 7.3e9
sample_rate = 1.5e9
range_start = 0.5
prf = 100.0
"""


def write_study(folder, subjects, images):
    """Each sample is a file of 3 s by 32 range bins, or three images."""
    rng, rows = np.random.default_rng(0), []
    for n in range(subjects * SAMPLES_PER_SUBJECT):
        files = {view: f"{n}-{view}.png" for view in MAPS} if images else {"path": f"{n}.npy"}
        for name in files.values():
            if images:
                Image.fromarray(rng.integers(256, size=(80, 80), dtype="u1")).save(folder / name)
            else:
                np.save(folder / name, rng.standard_normal((300, 64), "f").view("F"))
        rows.append({**files, "subject": n // SAMPLES_PER_SUBJECT, "label": n % CLASSES})
    pd.DataFrame(rows).to_csv(folder / "manifest.csv", index=False)
    (folder / "radar.toml").write_text(RADAR)


def measure(subjects, images):
    from radarnets.training import engine

    stages, train = {}, engine.train

    @contextmanager
    def stage(name):
        began, before = np.array([time.process_time(), time.perf_counter()]), set(stages)
        yield
        spent = np.array([time.process_time(), time.perf_counter()]) - began
        spent -= sum(np.array(stages[inner][:2]) for inner in stages.keys() - before)
        stages[name] = *spent, peak_bytes() / 2**30

    def train_one_fold(programs, recipe, pixels, labels, jobs, finish, **options):
        """The other folds get its outcomes, which fit because all folds have one size."""
        with stage("one epoch of one fold, three views"):
            first = train(programs, recipe, pixels, labels, jobs[:3], finish, **options)
        return first * subjects

    with TemporaryDirectory() as temporary:
        folder = Path(temporary)
        write_study(folder, subjects, images)
        options = {"cache": folder / "cache", "progress": False}
        few = pd.read_csv(folder / "manifest.csv").sample(60, random_state=0)
        few.assign(label=np.arange(60) % CLASSES).to_csv(folder / "few.csv", index=False)
        warm = rd.read_study(folder / "few.csv", progress=False)
        rn.write_results(
            rn.cross_validate(warm, split="random", epochs=1, progress=False), folder / "warm"
        )
        with stage("build the study"):
            study = rd.read_study(folder / "manifest.csv", **options)
        with (
            stage("split, digest and fuse all folds"),
            patch.object(engine, "train", train_one_fold),
        ):
            result = rn.cross_validate(study, epochs=1, **options)
        with stage("score and write the results"):
            rn.write_results(result, folder / "results", study=study)
    return pd.DataFrame.from_dict(stages, "index", columns=["CPU s", "wall s", "peak GiB"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--subjects", type=int, nargs="+", default=[10, 100])
    parser.add_argument("--images", action="store_true", help="ready-made images, not recordings")
    given = parser.parse_args()
    for count in given.subjects:
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:  # for its own peak of memory
            table = fresh.submit(measure, count, given.images).result()
        print(f"\n{count * SAMPLES_PER_SUBJECT:,} samples\n{table.round(2)}", flush=True)
