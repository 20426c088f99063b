"""How far to trust each view, judged on subjects that its network has not seen."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from .fusion import LEAST_PROBABILITY

_PRIOR_STRENGTH = 2.0
_LEAST_WEIGHT = 1e-3


def weigh_views(probability: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each view's accuracy, and its weight in the product rule, from (sample, view, class).

    The weights maximise the likelihood of the labels, which also calibrates the product. A
    Gaussian prior about equal shares keeps a handful of samples from deciding alone. Without
    samples, the accuracies are NaN and the weights are those shares.
    """
    views = probability.shape[1]
    shares = np.full(views, 1 / views)
    if not len(labels):
        return np.full(views, np.nan), shares
    evidence = np.log(np.maximum(probability, LEAST_PROBABILITY), dtype=float)
    rows = np.arange(len(labels))

    def loss(weight: np.ndarray) -> tuple[float, np.ndarray]:
        fused, offset = softmax(weight @ evidence, axis=-1), weight - shares
        slope = np.einsum("sc,svc->v", fused, evidence) - evidence[rows, :, labels].sum(0)
        misfit = -np.log(np.maximum(fused[rows, labels], 1e-300)).sum()
        return misfit + _PRIOR_STRENGTH * offset @ offset / 2, slope + _PRIOR_STRENGTH * offset

    weight = minimize(loss, shares, jac=True, bounds=[(_LEAST_WEIGHT, None)] * views).x
    return (probability.argmax(-1) == labels[:, None]).mean(0), weight
