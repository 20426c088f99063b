"""Find the cells of a map that stand out of its noise, at a constant false-alarm rate."""

from collections.abc import Hashable, Sequence
from typing import Any, Literal

import numpy as np
import xarray as xr

from ..lazy import is_dask
from .detector import Coords, Counts, Detector, states_looks
from .training_cells import measured_looks

Method = Literal["ca", "go", "so", "os"]

_SAMPLED = 256  # values along each other axis from which looks are measured


def cfar(
    power: xr.DataArray,
    *,
    pfa: float = 1e-4,
    method: Method = "ca",
    dims: str | Sequence[str] | None = None,
    train: Counts | None = None,
    guard: Counts = 2,
    quantile: float = 0.75,
) -> xr.DataArray:
    """Return where a map of linear power exceeds its local noise, as booleans of the same shape.

    The threshold follows from ``pfa`` and the map's ``noise_*`` coordinates, which allow for its
    antennas, windows and clutter filter. A map that has none is taken to have independent cells
    of one look each. If it only lacks its looks, as after a sum over an axis, they are measured.

    Parameters
    ----------
    pfa
        The chance that a cell of noise is marked: 1e-4 is three cells in a map of 256 by 128.
    method
        The noise is the training cells' mean (``"ca"``), the greater or smaller mean of their
        near and far halves (``"go"``, ``"so"``), or their ``quantile`` (``"os"``).
    dims
        ``"range"``, ``"velocity"`` or both; by default, those that the map has.
    train
        Training cells on each side, as one number or one for each of ``dims``. They stand one
        resolution cell apart. By default 8 along one axis and 4 along two, if the axis has room.
    guard
        Bins left out on each side, and never fewer than the window's main lobe covers.

    Examples
    --------
    >>> import radardsp as rd
    >>> radar = rd.FMCW(start_frequency=60e9, slope=60e12, sample_rate=5e6, chirp_period=2e-4)
    >>> noise = np.random.default_rng(0).standard_normal((50, 64, 4, 256)).view(complex)
    >>> raw = rd.from_array(noise, radar, dims=("frame", "chirp", "rx", "fast_time"))
    >>> round(float(rd.cfar(rd.range_doppler(raw), pfa=0.01).mean()), 3)
    0.01
    """
    detector = Detector.of(power, pfa, method, dims, train, guard, quantile)
    # Here and below, xarray's public ways to the coordinates take longer than a frame's CFAR.
    coords, given, plane = power._coords, power.dims, detector.plane
    outer = [dim for dim in reversed(given) if dim not in plane]
    order = [*outer, *plane]
    values = power.variable.data.transpose([given.index(dim) for dim in order])
    inputs = _looks(coords, values, outer, detector), *detector.levels(coords, values.shape)
    if is_dask(power.variable):
        from dask.array import apply_gufunc

        signature = "(i,j),(),(i),(j)->(i,j)" if len(plane) == 2 else "(j),(),(j)->(j)"
        values = values.rechunk(dict.fromkeys(range(-len(plane), 0), -1))
        options = {"meta": np.empty(0, bool), "allow_rechunk": True}
        marks = apply_gufunc(detector.marks, signature, values, *inputs, **options)
    else:
        marks = detector.marks(values, *map(np.asarray, inputs))
    detected = power.__array_wrap__(marks.transpose([order.index(dim) for dim in given]))
    detected.name, detected._coords, detected._indexes = "detected", {**coords}, {**power._indexes}
    return detected


def _looks(coords: Coords, values: Any, outer: list[Hashable], detector: Detector) -> Any:
    """Return the looks, in a shape that broadcasts against the axes outside the plane."""
    described = "noise_range_width" in coords or "noise_velocity_width" in coords
    if "noise_looks" in coords and (not described or states_looks(coords)):
        looks = coords["noise_looks"]
        if not {*outer}.issuperset(looks.dims):
            raise ValueError(f"noise_looks lies along {looks.dims}, but may only vary over {outer}")
        axes = [looks.dims.index(dim) for dim in outer if dim in looks.dims]
        shape = [n if dim in looks.dims else 1 for dim, n in zip(outer, values.shape, strict=False)]
        return looks.data.transpose(axes).reshape(shape)
    if not described:
        return np.ones(())
    trained = -1 if detector.trains[-1] else -2
    sample = values.swapaxes(trained, -1)[(slice(_SAMPLED),) * (values.ndim - 1)]
    level = detector.levels(coords, values.shape)[trained]
    apart = max(1, round(1.5 * detector.widths[trained]))
    if isinstance(values, np.ndarray):
        return np.array(measured_looks(sample, np.asarray(level), apart))
    from dask import array, delayed

    return array.from_delayed(delayed(measured_looks)(sample, level, apart), (), float)
