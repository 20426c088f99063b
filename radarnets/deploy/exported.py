"""Run an ONNX file on onnxruntime."""

from dataclasses import dataclass, field

import numpy as np
import onnxruntime

from radardsp.runtime import parallel_map

from .metadata import described
from .model import Model

_BATCH = 4  # whose feature maps stay in a core's cache


@dataclass(frozen=True, kw_only=True, eq=False)
class Exported(Model):
    session: onnxruntime.InferenceSession = field(repr=False)

    def _run(self, images: np.ndarray) -> np.ndarray:
        def run(first: int) -> np.ndarray:
            batch = as_input(images[first : first + _BATCH])
            return self.session.run(["probability"], {"images": batch})[0]

        return np.concatenate(parallel_map(run, range(0, len(images), _BATCH)))


def as_input(images: np.ndarray) -> np.ndarray:
    """Like a study, a file's input has a channel axis only if it is in colour."""
    return np.ascontiguousarray(images[..., 0] if images.shape[-1] == 1 else images)


def read_exported(content: bytes) -> Exported:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # its own threads would spin between a monitor's decisions
    session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
    return Exported(**described(session.get_modelmeta().custom_metadata_map), session=session)
