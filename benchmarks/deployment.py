"""Exporting a model, running it, and the start-up of ``radarnets predict``."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import xarray as xr
from PIL import Image

import radarnets as rn

CLASSES = 6


def untrained(name, size, recipe="default"):
    """A classifier of one view, with the weights that training would start from."""
    import jax

    from radarnets.deploy.classifier import Network
    from radarnets.training.framing import axes_of, framing

    module, recipe = rn.build(name, CLASSES), rn.RECIPES[recipe]
    rows, columns = framing(recipe, axes_of("doppler_time"), (size, size, 1))
    seen = np.zeros((1, len(rows), len(columns), 1 + 2 * recipe.coordinates), np.float32)
    variables = jax.device_get(jax.jit(module.init)(jax.random.key(0), seen))
    return rn.Classifier(
        classes=tuple(range(CLASSES)),
        views=("doppler_time",),
        image_shape=(size, size, 1),
        fusion="product",
        validation_accuracy={"doppler_time": np.nan},
        weight={"doppler_time": 1.0},
        module=module,
        networks={"doppler_time": Network(variables, rows, columns)},
        coordinates=recipe.coordinates,
        temperature=recipe.temperature,
    )


def noise(samples, size):
    images = np.random.default_rng(0).random((samples, 1, size, size), np.float32)
    return xr.DataArray(images, {"view": ["doppler_time"]}, ("sample", "view", "y", "x"))


class ModelFiles:
    params = (["model.safetensors", "model.onnx", "int8.onnx"],)
    param_names = ("file",)
    timeout = 300

    def setup_cache(self):
        model = untrained("mdscnet", 80)
        rn.save_model(model, "model.safetensors")
        rn.export(model, "model.onnx")
        rn.export(model, "int8.onnx", int8=noise(8, 80))
        Image.new("L", (80, 80)).save("image.png")

    def setup(self, file):
        self.model, self.images = rn.load_model(file), noise(256, 80).values
        self.model.probabilities(self.images[:1])
        self.model.probabilities(self.images[:32])

    def time_one_image(self, file):
        self.model.probabilities(self.images[:1])

    def time_256_images(self, file):
        self.model.probabilities(self.images)

    def time_predict_command(self, file):
        command = [sys.executable, "-c", "from radarnets.cli import app; app()", "predict", file]
        command += ["image.png", "--out", "predictions.csv", "--overwrite"]
        subprocess.run(command, check=True, capture_output=True)

    def track_bytes(self, file):
        return Path(file).stat().st_size

    track_bytes.unit = "bytes"


class Export:
    number, repeat, warmup_time, timeout = 1, 3, 0, 300

    def setup(self):
        self.model = untrained("mdscnet", 80)

    def time_export(self):
        with tempfile.TemporaryDirectory() as folder:
            rn.export(self.model, Path(folder, "model.onnx"))
