"""The exported MDSCNet against eager PyTorch, one image at a time on one core."""

import tempfile
from functools import partial
from pathlib import Path

import radarnets as rn

from ..deployment import CLASSES, noise, untrained
from .timing import Ratio, interleaved
from .training import check_same_network


def against_pytorch(size):
    """Under the paper's recipe, our network sees the bare image, as the peer does."""
    import torch

    from .torch_nets import mdscnet

    model, images = untrained("mdscnet", size, "paper"), noise(1, size).values
    with tempfile.TemporaryDirectory() as folder:
        rn.export(model, Path(folder, "model.onnx"))
        exported = rn.load_model(Path(folder, "model.onnx"))
    check_same_network("mdscnet", size)
    assert abs(exported.probabilities(images) - model.probabilities(images)).max() < 1e-4

    def in_pytorch(layout):
        network = mdscnet(CLASSES, size).eval().to(memory_format=layout)
        batch = torch.tensor(images).contiguous(memory_format=layout)
        return torch.inference_mode()(lambda: network(batch).softmax(-1))

    torch.set_num_threads(1)
    peers = map(in_pytorch, (torch.contiguous_format, torch.channels_last))
    ours, *theirs = interleaved(partial(exported.probabilities, images), *peers, calls=30)
    return [Ratio(f"exported mdscnet, batch 1, {size}x{size}", "PyTorch", ours, min(theirs), 2)]


JOBS = {f"exported{size}": partial(against_pytorch, size) for size in (80, 224)}
