"""Where a radar's antennas stand, for any board and for the common ones by name."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

Position = float | tuple[float, float]
Positions = Sequence[Position] | Mapping[Hashable, Position]


@dataclass(frozen=True, kw_only=True)
class Antennas:
    """The positions of a radar's transmitters and receivers, as drawn facing the board.

    A position is ``x`` or ``(x, y)``, with x to the viewer's right and y up. Angles are positive
    to the radar's own right, so a target's beat signal turns as ``exp(2j pi x sin(angle) /
    wavelength)`` across the antennas.

    Parameters
    ----------
    rx, tx
        A position for each one along that dimension, or a dict of them by its labels.
    spacing
        The positions' unit in metres. By default, half a wavelength at the carrier.
    gains
        Each channel's complex gain as (tx, rx), in the order listed here, which is divided out.
        The range profiles of a reflector straight ahead calibrate a board.

    Examples
    --------
    >>> Antennas(rx=[0, 1, 2, 3], tx=[0, 4]).positions("tx")
    array([[0., 0.],
           [4., 0.]])
    """

    rx: Positions
    tx: Positions = (0,)
    spacing: float | None = None
    gains: ArrayLike = 1.0

    def __post_init__(self) -> None:
        spacing = self.spacing
        if spacing is not None and not (isinstance(spacing, Real) and 1e-4 <= spacing <= 1):
            raise ValueError(f"spacing is {spacing!r}, but must be metres from 0.0001 to 1")
        self.channel_gains()

    def positions(self, name: str) -> np.ndarray:
        """Return ``tx`` or ``rx`` as rows of (x, y)."""
        given = getattr(self, name)
        try:
            listed = given.values() if isinstance(given, Mapping) else given
            places = np.array([(p, 0) if np.ndim(p) == 0 else p for p in listed], float)
            if (
                not isinstance(given, str)
                and places.shape[1:] == (2,)
                and np.isfinite(places).all()
            ):
                return places
        except (TypeError, ValueError):
            pass
        raise ValueError(f"{name} is {given!r}, but must list an x or an (x, y) for each antenna")

    def channel_gains(self) -> np.ndarray:
        """Return the gains as (tx, rx)."""
        shape = len(self.positions("tx")), len(self.positions("rx"))
        try:
            gains = np.broadcast_to(np.asarray(self.gains, complex), shape)
            if (np.isfinite(gains) & (gains != 0)).all():
                return gains
        except (TypeError, ValueError):
            pass
        raise ValueError(f"gains must be finite numbers other than 0, of shape {shape} as (tx, rx)")


def _ti(
    tx: Sequence[Position], rx: Sequence[Position], spacing: float, gains: ArrayLike = 1.0
) -> Antennas:
    """The reader labels transmitters by their masks, and receivers from 0."""
    masks: dict[Hashable, Position] = {1 << i: place for i, place in enumerate(tx)}
    return Antennas(tx=masks, rx=dict(enumerate(rx)), spacing=spacing, gains=gains)


_ROW, _RAISED = (0, 1, 2, 3), (0, (2, 1), 4)
_BAND_77 = 1.9e-3  # half a wavelength in the middle of 77 to 81 GHz

BOARDS = {
    "xWR1443BOOST": _ti(_RAISED, _ROW, _BAND_77),
    "xWR1642BOOST": _ti((0, 4), _ROW, _BAND_77),
    "xWR1843BOOST": _ti(_RAISED, _ROW, _BAND_77),
    "xWR1843AOP": _ti(((0, 2), (0, 1), 0), (3, 2, 1, 0), _BAND_77),
    "xWR6843ISK": _ti(_RAISED, _ROW, 2.5e-3),
    # Two receivers of each of these are fed from the other side, which inverts them.
    "xWR6843ODS": _ti(((0, 2), (2, 2), 2), ((0, 1), 0, 1, (1, 1)), 2.426e-3, (1, -1, -1, 1)),
    "xWR6843AOP": _ti(((0, 2), 2, 0), (1, (1, 1), 0, (0, 1)), 2.5e-3, (1, -1, 1, -1)),
    "BGT60TR13C": Antennas(rx={1: 0, 2: (1, 1), 3: 1}, spacing=2.5e-3),
}


def board(antennas: Antennas | str) -> Antennas:
    """Look up a name, such as ``"IWR6843ISK"`` or ``"AWR1843BOOST"``, in any case."""
    if isinstance(antennas, Antennas):
        return antennas
    wanted = str(antennas).upper().replace("ISK-ODS", "ODS").removesuffix("EVM")
    for name, found in BOARDS.items():
        if wanted in (name.replace("x", letter) for letter in "XIA"):
            return found
    raise ValueError(
        f"antennas is {antennas!r}, but must be an rd.Antennas or one of {', '.join(BOARDS)}"
    )
