"""One self-contained page about a result."""

import base64
import io
from typing import Any

import jinja2
import numpy as np
import xarray as xr
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.image import imsave


def render(result: xr.Dataset, summary: dict[str, Any], study: xr.DataArray | None) -> str:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    pages.filters["percent"] = lambda share: "n/a" if share is None else f"{100 * share:.1f}%"
    return pages.get_template("report.html").render(
        scores=summary,
        protocol=summary["protocol"],
        curves=_loss_curves(result["loss"]) if "loss" in result else {},
        examples={} if study is None else _examples(study),
    )


def _loss_curves(loss: xr.DataArray) -> dict[str, str]:
    curves = {}
    for index, view in enumerate(loss["view"].values):
        figure = Figure(figsize=(3.6, 2.4), layout="constrained")
        axes = figure.subplots(subplot_kw={"xlabel": "epoch", "ylabel": "training loss"})
        folds = loss.isel(view=index).transpose("epoch", "fold")
        axes.plot(loss["epoch"], folds, ".-", color="#1f5f9e", alpha=0.4, linewidth=1, markersize=2)
        axes.spines[["top", "right"]].set_visible(False)
        figure.savefig(png := io.BytesIO(), format="png", dpi=150)
        curves[view] = _embedded(png)
    return curves


def _examples(study: xr.DataArray) -> dict[str, dict[str, str]]:
    """For each view, the first image of each class."""
    study = study if "view" in study.dims else study.expand_dims("view")
    classes, firsts = np.unique(study["label"].values, return_index=True)
    images = study.isel(sample=firsts).transpose("view", "sample", "y", "x", ...).values
    return {
        view: dict(zip(classes, map(_picture, pictures), strict=True))
        for view, pictures in zip(study["view"].values, images, strict=True)
    }


def _picture(image: np.ndarray) -> str:
    colour = image.shape[2:] == (3,)
    grey = np.atleast_3d(image).mean(2)
    imsave(
        png := io.BytesIO(), image.clip(0, 1) if colour else colormaps["magma"](grey), format="png"
    )
    return _embedded(png)


def _embedded(png: io.BytesIO) -> str:
    return "data:image/png;base64," + base64.b64encode(png.getvalue()).decode()
