"""The report's pictures, each as text for an ``<img src>``."""

import base64
import io
from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import imsave
from matplotlib.ticker import MaxNLocator, PercentFormatter

_BLUE, _GREY = "#1f5f9e", "#8a94a0"


def learning_curves(loss: xr.DataArray) -> str:
    """One view's training loss, with a line for each fold."""
    axes = _axes(xlabel="epoch", ylabel="training loss")
    folds = loss.transpose("epoch", "fold")
    axes.plot(loss["epoch"], folds, ".-", color=_BLUE, alpha=0.4, linewidth=1, markersize=2)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    return _drawn(axes)


def reliability_diagram(calibration: Mapping[str, Any]) -> str:
    axes = _axes(
        xlabel="confidence", ylabel="share that is right", xlim=(0, 1.04), ylim=(-0.04, 1.06)
    )
    confidence, accuracy, samples = (
        np.array([row[name] for row in calibration["bins"]])
        for name in ("confidence", "accuracy", "samples")
    )
    axes.plot([0, 1], [0, 1], color=_GREY, linewidth=1)
    axes.scatter(confidence, accuracy, 8 + 200 * samples / samples.sum(), _BLUE, zorder=2)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    return _drawn(axes)


def picture(image: np.ndarray) -> str:
    """A study's image: in its own colours, or else in false ones."""
    colour = image.shape[2:] == (3,)
    pixels = image.clip(0, 1) if colour else colormaps["magma"](np.atleast_3d(image).mean(2))
    imsave(png := io.BytesIO(), pixels, format="png")
    return _embedded(png)


def _axes(**labels: Any) -> Axes:
    figure = Figure(figsize=(3.6, 2.4))
    axes = figure.add_axes((0.2, 0.19, 0.76, 0.77), **labels)
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def _drawn(axes: Any) -> str:
    axes.figure.savefig(png := io.BytesIO(), format="png", dpi=150)
    return _embedded(png)


def _embedded(png: io.BytesIO) -> str:
    return "data:image/png;base64," + base64.b64encode(png.getvalue()).decode()
