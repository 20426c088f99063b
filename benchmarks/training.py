"""Training steps of both networks, their memory, and the start-up of ``radarnets evaluate``."""

import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

CLASSES, SAMPLES = 6, 128


def trainer(name, size, folds, epochs):
    """Return a function that trains that many folds in the engine, and the steps that it takes."""
    from radarnets.training import engine, framing, inputs
    from radarnets.training.jobs import Job

    rng = np.random.default_rng(0)
    images = rng.random((SAMPLES, 1, size, size, 1), np.float32)
    labels = rng.integers(CLASSES, size=SAMPLES, dtype=np.int32)
    recipe = inputs.choose_recipe("paper", epochs)
    programs = inputs.programs_for(name, CLASSES, recipe)
    jobs = [Job(fold, 0, "image", framing.UNKNOWN, np.arange(SAMPLES)) for fold in range(folds)]

    def train():
        engine.train(programs, recipe, images, labels, jobs, lambda *_: None, seed=0)

    return train, folds * epochs * recipe.steps_per_epoch(SAMPLES)


def one_step_evaluation(folder, prelude=""):
    """Write a study of two folds of one step each, and return a function that evaluates it."""
    rng, rows = np.random.default_rng(0), ["path,subject,label"]
    for index in range(24):
        Image.fromarray(rng.integers(256, size=(80, 80), dtype=np.uint8)).save(
            folder / f"{index}.png"
        )
        rows.append(f"{index}.png,{index // 12},{index % CLASSES}")
    (folder / "manifest.csv").write_text("\n".join(rows))
    command = [sys.executable, "-c", prelude + "from radarnets.cli import app; app()", "evaluate"]
    command += ["manifest.csv", "--out", "out", "--epochs", "1"]

    def evaluate():
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        shutil.rmtree(folder / "out")  # or the next run would find its folds kept

    return evaluate


class Training:
    """Two folds of eight steps, without compilation."""

    params = ["mdscnet", "sercnet"], [64, 80]
    param_names = "network", "size"
    timeout = 300

    def setup(self, network, size):
        self.train, _ = trainer(network, size, folds=2, epochs=2)
        self.train()

    def time_steps(self, network, size):
        self.train()


class OwnScript:
    """Thirty steps of one MDSCNet at 80x80 under a user's own ``jit``."""

    timeout = 300

    def setup(self):
        import jax
        import optax

        import radarnets as rn

        module, optimizer, key = rn.MDSCNet(CLASSES), optax.adam(1e-3), jax.random.key(0)
        images, labels = jax.random.uniform(key, (32, 80, 80, 1)), np.arange(32) % CLASSES

        def step(state, _=None):
            return rn.train_step(module, optimizer, state, images, labels, key)

        self.state = jax.jit(partial(rn.init_state, module, optimizer))(key, images)
        self.step, self.scan = jax.jit(step), jax.jit(partial(jax.lax.scan, step, length=30))
        jax.block_until_ready((self.step(self.state), self.scan(self.state)))

    def time_in_one_scan(self):
        self.scan(self.state)[1].block_until_ready()

    def time_a_call_each(self):
        state = self.state
        for _ in range(30):
            state, loss = self.step(state)
        loss.block_until_ready()


class FoldMemory:
    """Peak memory should not depend on the number of folds."""

    params = ([2, 40],)
    param_names = ("folds",)
    timeout = 300

    def peakmem_folds(self, folds):
        trainer("mdscnet", 80, folds, epochs=1)[0]()


class StartUp:
    """A second process, which finds its compiled code on disk."""

    number, repeat, warmup_time, timeout = 1, 3, 0, 300

    def setup(self):
        self.folder = tempfile.TemporaryDirectory()
        self.evaluate = one_step_evaluation(Path(self.folder.name))
        self.evaluate()

    def teardown(self):
        self.folder.cleanup()

    def time_evaluate(self):
        self.evaluate()
