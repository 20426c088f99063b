"""One decision from several views: a weighted product, or the SE-RCNet paper's two rules."""

from typing import Any

import numpy as np
import xarray as xr

DEFAULT_RULE = "product"
LEAST_PROBABILITY = 1e-7  # so that one view alone cannot veto a class


def _votes(probability: np.ndarray) -> np.ndarray:
    """Each view's confidence in its most probable class, and zero for the others."""
    return probability * (probability.argmax(-1)[..., None] == np.arange(probability.shape[-1]))


def _product(probability: np.ndarray, accuracy: np.ndarray, weight: np.ndarray) -> np.ndarray:
    xp = probability.__array_namespace__()
    evidence = (xp.log(xp.maximum(probability, LEAST_PROBABILITY)) * weight[..., None]).sum(1)
    return xp.exp(evidence - evidence.max(-1, keepdims=True))


def _adaptive(probability: np.ndarray, accuracy: np.ndarray, weight: np.ndarray) -> np.ndarray:
    # The floor leaves confidence to decide where no view was validated, or none was ever right.
    return (_votes(probability) * np.fmax(accuracy, 1e-6)[..., None]).sum(1)


def _majority(probability: np.ndarray, accuracy: np.ndarray, weight: np.ndarray) -> np.ndarray:
    votes = _votes(probability)
    return (votes > 0).astype(votes.dtype).sum(1) + votes.max(1) / 2


RULES = {"product": _product, "adaptive": _adaptive, "majority": _majority}


def check_rule(rule: str) -> None:
    if rule not in RULES:
        raise ValueError(f"the fusion rule is {rule!r}, but must be one of {', '.join(RULES)}")


def combine(
    probability: np.ndarray, accuracy: np.ndarray, weight: np.ndarray, rule: str
) -> np.ndarray:
    """Each class's share of the support, from ``probability`` (sample, view, class).

    ``accuracy`` and ``weight`` end in the view axis. A single view passes through unchanged.
    The arrays may be JAX's, which is how an exported model gets its rule.
    """
    check_rule(rule)
    if probability.shape[1] == 1:
        return probability[:, 0]
    support = RULES[rule](probability, accuracy, weight)
    return (support / support.sum(-1, keepdims=True)).astype(probability.dtype)


def fuse(result: xr.Dataset, rule: str = DEFAULT_RULE) -> xr.Dataset:
    """Return ``result`` with ``fused`` (sample, class) and ``predicted`` decided by a rule.

    ``"product"`` multiplies the views' whole probability vectors, each to the power of its
    ``weight`` (1 if the result has none), so ``fused`` is a probability. In the paper's rules each
    view votes for one class, and ``fused`` is only a share of the votes. ``"majority"`` takes the
    class with most votes, and in a tie the most confident vote. ``"adaptive"`` weighs each vote by
    its confidence times its view's validation accuracy.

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
    >>> [fuse(result, rule).predicted.item() for rule in ("product", "adaptive", "majority")]
    ['B', 'B', 'A']
    """
    accuracy = result["validation_accuracy"].transpose(..., "view")
    weight = result.get("weight", xr.ones_like(accuracy)).transpose(..., "view")
    probability = result["probability"].transpose("sample", "view", "class")
    fused = combine(probability.values, accuracy.values, weight.values, rule)
    return result.assign(
        fused=(("sample", "class"), fused),
        predicted=("sample", _winners(result, fused)),
    ).assign_attrs(fusion=rule)


def by_view(result: xr.Dataset) -> dict[str, np.ndarray]:
    """Each view's own decisions."""
    winners = _winners(result, result["probability"].transpose("view", "sample", "class").values)
    return dict(zip(map(str, result["view"].values), winners, strict=True))


def by_rule(result: xr.Dataset) -> dict[str, np.ndarray]:
    """Each rule's decisions, if there is more than one view to fuse."""
    rules = RULES if result.sizes["view"] > 1 else {}
    return {rule: fuse(result, rule)["predicted"].values for rule in rules}


def _winners(result: xr.Dataset, support: np.ndarray) -> np.ndarray:
    """The class with most support. A failed fold has none: empty text, or NaN among numbers."""
    names, failed = result["class"].values[support.argmax(-1)], np.isnan(support).any(-1)
    nothing: Any = "" if names.dtype.kind in "OU" else np.nan
    return np.where(failed, nothing, names) if failed.any() else names
