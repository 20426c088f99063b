"""One self-contained page about a result."""

from typing import Any

import jinja2
import numpy as np
import xarray as xr

from . import figures
from .fusion import by_rule, by_view
from .reliability import rate, subjects_of

_MOST_MISTAKES = 12


def render(result: xr.Dataset, summary: dict[str, Any], study: xr.DataArray | None) -> str:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    pages.filters["percent"] = lambda share: "n/a" if share is None else f"{100 * share:.1f}%"
    if study is not None:
        study = study if "view" in study.dims else study.expand_dims("view")
        study = study.transpose("sample", "view", "y", "x", ...)
    trained = result["view"].values.tolist() if "loss" in result else []
    calibration = summary["calibration"]
    return pages.get_template("report.html").render(
        scores=summary,
        protocol=summary["protocol"],
        intervals=_intervals(result),
        weights=result["weight"].mean("sample").values if "weight" in result else None,
        diagram=calibration and figures.reliability_diagram(calibration),
        curves={view: figures.learning_curves(result["loss"].sel(view=view)) for view in trained},
        mistakes=_mistakes(result, study) if calibration else [],
        examples={} if study is None else _examples(study),
    )


def _intervals(result: xr.Dataset) -> dict[str, dict[str, Any]]:
    """Over subjects: of each view's and rule's accuracy, and of each class's recall."""
    truth, subjects = result["label"].values, subjects_of(result)
    right = truth == result["predicted"].values
    return {
        "views": {n: rate(own == truth, subjects) for n, own in by_view(result).items()},
        "rules": {n: rate(own == truth, subjects) for n, own in by_rule(result).items()},
        "classes": {
            str(name): rate(right[truth == name], subjects[truth == name])
            for name in np.union1d(truth, result["class"])
        },
    }


def _mistakes(result: xr.Dataset, study: xr.DataArray | None) -> list[dict[str, Any]]:
    confidence = result["fused"].max("class").values
    wrong = np.flatnonzero(result["label"].values != result["predicted"].values)
    worst = result.isel(
        sample=wrong[np.argsort(-confidence[wrong], kind="stable")][:_MOST_MISTAKES]
    )
    mistakes = []
    for index in range(worst.sizes["sample"]):
        own = worst.isel(sample=index)
        names = "label", "predicted", "subject", "recording", "start", "end"
        mistakes.append(
            {name: own[name].item() for name in names if name in own}
            | {"confidence": own["fused"].max().item(), "maps": _maps(study, own["sample"].item())}
        )
    return mistakes


def _maps(study: xr.DataArray | None, sample: Any) -> dict[str, str]:
    """A sample's picture in each view, if it is in the study once."""
    if study is None or len(found := np.flatnonzero(study["sample"].values == sample)) != 1:
        return {}
    return dict(
        zip(study["view"].values, map(figures.picture, study[found[0]].values), strict=True)
    )


def _examples(study: xr.DataArray) -> dict[str, dict[str, str]]:
    """For each view, the first image of each class."""
    classes, firsts = np.unique(study["label"].values, return_index=True)
    images = study.isel(sample=firsts).values.swapaxes(0, 1)
    return {
        view: dict(zip(classes, map(figures.picture, pictures), strict=True))
        for view, pictures in zip(study["view"].values, images, strict=True)
    }
