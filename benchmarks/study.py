"""Reading studies of images and of recordings."""

from pathlib import Path

import numpy as np
from PIL import Image

import radardsp as rd


class Studies:
    def setup_cache(self):
        rng = np.random.default_rng(0)
        rows = {"images": [], "recordings": []}
        for n in range(360):
            Image.fromarray(rng.integers(256, size=(224, 224), dtype="u1")).save(f"{n}.png")
            rows["images"].append(f"{n}.png,{n % 20},{n // 60}")
        for n in range(20):
            rd.save(rd.simulate.recording("pick_up", subject=n), f"{n}.nc", overwrite=True)
            rows["recordings"].append(f"{n}.nc,{n},pick_up")
        for name, lines in rows.items():
            Path(f"{name}.csv").write_text("\n".join(["path,subject,label", *lines]))
        rd.read_study("recordings.csv", progress=False)  # compiles the kernels
        return Path.cwd()

    def time_360_images(self, folder):
        rd.read_study(folder / "images.csv", progress=False)

    def time_20_uwb_recordings(self, folder):
        rd.read_study(folder / "recordings.csv", progress=False)

    def time_windows(self, folder):
        rd.read_study(folder / "recordings.csv", window=2.0, progress=False)

    def peakmem_20_uwb_recordings(self, folder):
        rd.read_study(folder / "recordings.csv", progress=False)
