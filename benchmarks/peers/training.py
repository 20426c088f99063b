"""LOSO training against PyTorch at its best, and start-up against the bare imports."""

import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np

from radardsp.runtime import cores

from ..training import CLASSES, one_step_evaluation, trainer
from .timing import Ratio, interleaved

# Without these, glibc returns PyTorch's activations to the system after every step.
KEEP_MEMORY = {
    "MALLOC_TOP_PAD_": "1000000000",
    "MALLOC_MMAP_THRESHOLD_": "4000000000",
    "MALLOC_TRIM_THRESHOLD_": "4000000000",
}
STOP_AFTER_A_STEP = """
import contextlib, os, radarnets.training.engine as engine
engine.progress_bar = lambda *_, **__: contextlib.nullcontext(lambda steps: os._exit(0))
"""


def check_same_network(name, size):
    """Give both sides the same weights, compare loss and gradients, and count a step's FLOPs."""
    import jax
    import optax
    import torch
    from flax.traverse_util import flatten_dict
    from torch.utils.flop_counter import FlopCounterMode

    from radarnets.models import build

    from .torch_nets import NETWORKS

    images = np.random.default_rng(0).random((CLASSES, size, size, 1), np.float32)
    labels, module, network = (
        np.arange(CLASSES),
        build(name, CLASSES),
        NETWORKS[name](CLASSES, size),
    )
    variables = module.init(jax.random.key(0), images)

    def in_torch_layout(array):
        axes = {1: (0,), 2: (1, 0), 3: (2, 0, 1), 4: (3, 2, 0, 1)}[array.ndim]
        return torch.tensor(np.asarray(array).transpose(axes))

    def loss_of(params):
        logits, _ = module.apply(
            variables | {"params": params}, images, True, mutable="batch_stats"
        )
        return optax.softmax_cross_entropy_with_integer_labels(logits, labels).mean()

    weights = flatten_dict(variables["params"])
    pairs = list(zip(weights, network.parameters(), strict=True))
    for path, theirs in pairs:
        theirs.data = in_torch_layout(weights[path]).reshape(theirs.shape)
    with FlopCounterMode(display=False) as counter:
        logits = network(torch.tensor(images).permute(0, 3, 1, 2))
    expected = torch.nn.functional.cross_entropy(logits, torch.tensor(labels))
    expected.backward()
    with jax.default_matmul_precision("highest"):
        loss, gradients = jax.jit(jax.value_and_grad(loss_of))(variables["params"])
    ours = torch.cat(
        [in_torch_layout(flatten_dict(gradients)[path]).flatten() for path, _ in pairs]
    )
    theirs = torch.cat([parameter.grad.flatten() for _, parameter in pairs])
    assert abs(loss - expected.item()) < 1e-4
    # A ReLU that rounds to the other side of zero changes a few gradients, so compare them whole.
    assert (ours - theirs).norm() < 1e-2 * theirs.norm()
    return 3 * 32 * counter.get_total_flops() / CLASSES


def matrix_product_rate():
    """FLOP/s of a large float32 matrix product on every core."""
    import torch

    matrix = torch.rand(2048, 2048)
    array = matrix.numpy()
    return 2 * 2048**3 / min(interleaved(lambda: matrix @ matrix, lambda: array @ array))


def against_pytorch(name, size, epochs, target, device="cpu"):
    """On a CPU, a fold on each core for both. On a GPU, 20 folds at once against one at a time."""
    flops = check_same_network(name, size)
    folds, processes = (cores(), cores()) if device == "cpu" else (20, 1)
    train, steps = trainer(name, size, folds, epochs)
    command = [sys.executable, Path(__file__).with_name("torch_nets.py"), name, str(size), device]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with ExitStack() as stack:
        workers = [
            stack.enter_context(subprocess.Popen(command, env=os.environ | KEEP_MEMORY, **pipes))
            for _ in range(processes)
        ]

        def train_in_pytorch():
            for worker in workers:
                print(steps // processes, file=worker.stdin, flush=True)
            for worker in workers:
                float(worker.stdout.readline())

        ours, theirs = interleaved(train, train_in_pytorch, rounds=3)
    floor = flops / matrix_product_rate() if device == "cpu" else None
    job = f"{name} fold-step, {size}x{size}, {device}"
    return [Ratio(job, "PyTorch", ours / steps, theirs / steps, target, floor)]


def on_gpu():
    import jax

    if jax.default_backend() != "gpu":
        print("gpu: not measured, since JAX finds no GPU", file=sys.stderr)
        return []
    return [
        *against_pytorch("mdscnet", 80, epochs=25, target=5, device="cuda"),
        *against_pytorch("sercnet", 80, epochs=25, target=5, device="cuda"),
    ]


def start_up():
    imports = [sys.executable, "-c", "import jax, flax.linen, optax, scipy, numba, xarray"]
    with tempfile.TemporaryDirectory() as folder:
        evaluate = one_step_evaluation(Path(folder), STOP_AFTER_A_STEP)
        ours, theirs = interleaved(evaluate, partial(subprocess.run, imports, check=True), rounds=3)
    return [Ratio("radarnets evaluate to its first step", "imports alone", ours, theirs, 1 / 5)]


JOBS = {
    "mdscnet80": partial(against_pytorch, "mdscnet", 80, epochs=40, target=2),
    "mdscnet224": partial(against_pytorch, "mdscnet", 224, epochs=8, target=2),
    "sercnet80": partial(against_pytorch, "sercnet", 80, epochs=8, target=1.25),
    "evaluate_start": start_up,
    "gpu": on_gpu,
}
