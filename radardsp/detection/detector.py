"""A CFAR's checked settings, and the thresholds and kernel calls that follow from them."""

from collections.abc import Hashable, Mapping, Sequence
from functools import lru_cache
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from scipy.special import gammaincinv

from ..axes import smallest_step
from ..dsp.noise import Looks
from ..runtime import parallel_map
from .cfar_kernel import METHODS, Cells, detect
from .training_cells import Side, factor, rank, side

Counts = int | Sequence[int]
Coords = Mapping[Hashable, xr.Variable]

_AXES = "range", "velocity"
_TRAIN = {1: 8, 2: 4}  # a side, for one axis and for two: 16 cells and 80
_TASK_CELLS = 2**19


class Detector(NamedTuple):
    """Checked settings, for planes of (velocity, range) or lines along one of the two."""

    plane: tuple[str, ...]
    pfa: float
    method: str
    quantile: float
    guards: tuple[int, ...]
    trains: tuple[int, ...]
    insist: bool  # on all the training cells
    widths: tuple[float, ...]  # of the noise, in bins
    skew: float

    @classmethod
    def of(
        cls,
        power: xr.DataArray,
        pfa: float,
        method: str,
        dims: str | Sequence[str] | None,
        train: Counts | None,
        guard: Counts,
        quantile: float,
    ) -> "Detector":
        if not isinstance(power, xr.DataArray):
            raise TypeError(f"expected a map from rd.range_doppler, not {type(power).__name__}")
        lists = [tuple(v) if isinstance(v, list | np.ndarray) else v for v in (dims, train, guard)]
        settings = _checked(power.dims, power.dtype, pfa, method, quantile, *lists)
        coords, plane, trains = power._coords, settings[0], settings[5]
        widths = [_width(power, dim) if n else 0.0 for dim, n in zip(plane, trains, strict=True)]
        skew = _scalar(coords["noise_skew"]) if states_looks(coords) else 1.0
        return cls._make((*settings, tuple(widths), skew))

    def levels(self, coords: Coords, shape: tuple[int, ...]) -> list[Any]:
        """Return the mean noise along each axis of the plane, with which ``shape`` ends."""
        names = (f"noise_by_{dim}" for dim in self.plane)
        return [
            coords[name].data if name in coords else np.ones(size, np.float32)
            for name, size in zip(names, shape[-len(self.plane) :], strict=True)
        ]

    def marks(self, power: np.ndarray, looks: np.ndarray, *levels: np.ndarray) -> np.ndarray:
        """Run the kernel on (..., *plane), with ``looks`` for each plane."""
        row_level, live = levels[0] if len(levels) == 2 else np.ones(1), _live(levels[-1])
        scales = [np.reciprocal(level, dtype=np.float32) for level in (row_level, levels[-1][live])]
        sizes, planes = tuple(map(len, scales)), power.reshape(-1, len(row_level), power.shape[-1])
        down, along, order = _layout(self, sizes)
        factors = np.empty(power.shape[: -len(levels)], np.float32)
        if np.size(looks) == 1:
            factors[...] = _factor(self, sizes, np.asarray(looks).item())
        else:
            kinds, which = np.unique(looks, return_inverse=True)
            factors[...] = np.array([_factor(self, sizes, kind) for kind in kinds])[which]
        each, out = factors.reshape(-1), np.zeros(planes.shape, bool)
        settings = *scales, live.start, down, along, METHODS.index(self.method), order

        def work(part: slice) -> bool:
            block = np.ascontiguousarray(planes[part], np.float32)
            return detect(block, *settings, each[part], out[part])

        step = max(1, _TASK_CELLS // (sizes[0] * sizes[1]))
        if not all(parallel_map(work, [slice(i, i + step) for i in range(0, len(planes), step)])):
            raise ValueError(
                "the map holds negative, infinite or NaN values, but must be linear power, not dB"
            )
        return out.reshape(power.shape)

    def noise_at(self, power: np.ndarray, coords: Coords, cells: Any) -> np.ndarray:
        """Return the mean noise at some (plane, row, column) of a map that states its looks.

        It comes from the median of the training cells, which other targets do not raise.
        """
        (index, rows, columns), (by_row, by_column) = cells, self.levels(coords, power.shape)
        live = _live(by_column)
        down, along = self.sides((len(by_row), live.stop - live.start))
        above = down.cells(rows, len(by_row))[:, :, None]
        beside = along.cells(columns - live.start, live.stop - live.start)[:, None] + live.start
        around = power[index[:, None, None], above, beside] / by_row[above] / by_column[beside]
        count = _count(down, along)
        median = np.median(np.delete(around.reshape(-1, count + 1), count // 2, axis=1), axis=1)
        looks = _scalar(coords["noise_looks"])
        return median * looks / gammaincinv(looks, 0.5) * by_row[rows] * by_column[columns]

    def sides(self, sizes: tuple[int, ...]) -> list[Side]:
        """Return the training cells down the rows and along the columns."""
        sizes = sizes[-len(self.plane) :]
        found = list(map(side, sizes, self.widths, self.guards, self.trains))
        if not self.insist and not all(one.number for one in found):
            alone = [_TRAIN[1] * bool(train) for train in self.trains]
            found = list(map(side, sizes, self.widths, self.guards, alone))
        for name, size, train, one in zip(self.plane, sizes, self.trains, found, strict=True):
            if self.insist and one.number < train:
                raise ValueError(
                    f"train is {train}, but the {size} bins of {name} have room for {one.number} "
                    f"a side: they start {one.first} bins away, {one.stride} apart"
                )
        if not any(one.number for one in found):
            raise ValueError(
                f"a map of {dict(zip(self.plane, sizes, strict=True))} bins has no room for "
                "training cells; give a wider one, a smaller guard or a train above 0"
            )
        return [side(1, 0.0, 0, 0), *found][-2:]


def _count(down: Side, along: Side) -> int:
    return (2 * down.number + 1) * (2 * along.number + 1) - 1


@lru_cache(maxsize=64)
def _layout(detector: Detector, sizes: tuple[int, ...]) -> tuple[Cells, Cells, int]:
    sides = detector.sides(sizes)
    down, along = ((s.number, s.first, s.stride, s.span if s.number else 0) for s in sides)
    return down, along, rank(_count(*sides), detector.quantile)


@lru_cache(maxsize=256)
def _factor(detector: Detector, sizes: tuple[int, ...], looks: float) -> float:
    if not 0 < looks < np.inf:
        raise ValueError(f"noise_looks is {looks}, but must be a positive number")
    down, along = detector.sides(sizes)
    cells = _count(down, along), down.overlap * along.overlap, detector.quantile
    return factor(detector.method, detector.pfa, Looks(looks, detector.skew), *cells)


def _live(level: np.ndarray) -> slice:
    """Leave out a bin at either end that holds no noise, such as the one of an ADC's offset."""
    return slice(int(level[0] == 0), len(level) - int(level[-1] == 0))


@lru_cache(maxsize=64)
def _checked(
    given: tuple[Hashable, ...],
    dtype: np.dtype,
    pfa: float,
    method: str,
    quantile: float,
    dims: str | tuple[str, ...] | None,
    train: Counts | None,
    guard: Counts,
) -> tuple[Any, ...]:
    """Return the first fields of a `Detector`."""
    if dtype.kind not in "iuf" or {"fast_time", "chirp"} & {*given}:
        raise ValueError(
            f"this is {dtype} over {given}, but must be a map of power, as from rd.range_doppler"
        )
    allowed = [dim for dim in _AXES if dim in given]
    names = allowed if dims is None else list(dims) if isinstance(dims, tuple) else [dims]
    if not names or len({*names} & {*allowed}) < len(names):
        raise ValueError(
            f"dims is {dims!r} and the map has {given}, but a CFAR runs along the map's "
            "'range', 'velocity' or both"
        )
    if method not in METHODS:
        raise ValueError(f"method is {method!r}, but must be 'ca', 'go', 'so' or 'os'")
    if not (isinstance(pfa, Real) and 1e-15 <= pfa <= 0.5):
        raise ValueError(f"pfa is {pfa!r}, but must be a probability from 1e-15 to 0.5")
    if not (isinstance(quantile, Real) and 0 < quantile <= 1):
        raise ValueError(f"quantile is {quantile!r}, but must be above 0 and at most 1")
    plane = tuple(reversed(allowed))  # range is what lies side by side in memory

    def each(name: str, value: Counts) -> tuple[int, ...]:
        counts = value if isinstance(value, tuple) else [value] * len(names)
        if len(counts) != len(names) or not all(isinstance(n, Integral) and n >= 0 for n in counts):
            raise ValueError(
                f"{name} is {value!r}, but must be a count, or one for each of {names}"
            )
        return tuple(int(counts[names.index(dim)]) if dim in names else 0 for dim in plane)

    trains = each("train", _TRAIN[len(names)] if train is None else train)
    return (
        plane,
        float(pfa),
        method,
        float(quantile),
        each("guard", guard),
        trains,
        train is not None,
    )


def _scalar(variable: xr.Variable) -> float:
    """Joined maps may differ a little, and then the largest is the safe one."""
    return float(variable.data.max() if variable.dims else variable.data)


def _width(power: xr.DataArray, dim: str) -> float:
    width = power._coords.get(f"noise_{dim}_width")
    if width is None or dim not in power._coords:
        return 0.0
    step = smallest_step(power.get_index(dim).to_numpy())
    if not step > 0:
        raise ValueError(f"{dim} holds one value twice; join maps along 'sample' or 'frame'")
    return round(_scalar(width) / step, 3)


def states_looks(coords: Coords) -> bool:
    """Do the map's looks still hold? A sum over an axis drops the coordinates along it."""
    for dim in _AXES:
        if f"noise_{dim}_width" in coords and f"noise_by_{dim}" not in coords:
            return False
    return "noise_looks" in coords and "noise_skew" in coords
