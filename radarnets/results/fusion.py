"""One decision from the decisions of several views, by the SE-RCNet paper's two rules."""

import numpy as np
import xarray as xr


def _majority(confidence: np.ndarray, accuracy: np.ndarray) -> np.ndarray:
    return np.sign(confidence).sum(1) + confidence.max(1) / 2


def _adaptive(confidence: np.ndarray, accuracy: np.ndarray) -> np.ndarray:
    # The floor leaves confidence to decide where no view was validated, or none was ever right.
    return (confidence * np.fmax(accuracy, 1e-6)[..., None]).sum(1)


RULES = {"adaptive": _adaptive, "majority": _majority}


def check_rule(rule: str) -> None:
    if rule not in RULES:
        raise ValueError(f"the fusion rule is {rule!r}, but must be one of {', '.join(RULES)}")


def fuse(result: xr.Dataset, rule: str = "adaptive") -> xr.Dataset:
    """Return ``result`` with ``predicted`` decided by a rule. Each view votes for one class.

    ``"majority"`` takes the class with most votes, and in a tie the most confident vote.
    ``"adaptive"`` weighs each vote by its confidence times its view's validation accuracy.

    Examples
    --------
    >>> probability = [[[0.40, 0.3, 0.3], [0.45, 0.3, 0.25], [0.03, 0.95, 0.02]]]
    >>> result = xr.Dataset(
    ...     {
    ...         "probability": (("sample", "view", "class"), probability),
    ...         "validation_accuracy": ("view", [0.9, 0.9, 0.9]),
    ...     },
    ...     {"class": ["A", "B", "C"]},
    ... )
    >>> fuse(result, "adaptive").predicted.item(), fuse(result, "majority").predicted.item()
    ('B', 'A')
    """
    check_rule(rule)
    probability = result["probability"].transpose("sample", "view", "class").values
    accuracy = result["validation_accuracy"].transpose(..., "view").values
    votes = probability.argmax(-1)[..., None] == np.arange(probability.shape[-1])
    winner = RULES[rule](probability * votes, accuracy).argmax(-1)
    return result.assign(predicted=("sample", result["class"].values[winner])).assign_attrs(
        fusion=rule
    )


def by_view(result: xr.Dataset) -> dict[str, np.ndarray]:
    """Each view's own decisions."""
    winners = result["probability"].argmax("class").transpose("view", "sample").values
    return dict(zip(map(str, result["view"].values), result["class"].values[winners], strict=True))


def by_rule(result: xr.Dataset) -> dict[str, np.ndarray]:
    """Each rule's decisions, if there is more than one view to fuse."""
    rules = RULES if result.sizes["view"] > 1 else {}
    return {rule: fuse(result, rule)["predicted"].values for rule in rules}
