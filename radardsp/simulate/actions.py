"""Poses and actions, as data."""

from dataclasses import dataclass
from typing import Literal, NamedTuple


class Pose(NamedTuple):
    """Joint angles in degrees; all zero is standing upright with hanging arms.

    Trunk and limb angles are from the vertical, positive forwards, and not from the parent limb.
    """

    trunk: float = 0
    thigh: float = 0
    shank: float = 0
    left_arm: float = 0
    right_arm: float = 0
    elbow: float = 10
    spread: float = 5  # of the arms, sideways
    pitch: float = 0  # the whole body topples forwards about its feet
    roll: float = 0  # the same, to its left
    travel: float = 0  # metres walked


class Move(NamedTuple):
    """Reach a pose: smoothly, at a steady pace, or ever faster until the floor stops it."""

    seconds: float
    pose: Pose
    style: Literal["smooth", "steady", "drop"] = "smooth"


@dataclass(frozen=True)
class Action:
    """A first pose and the moves that follow it.

    ``position`` is in metres along the radar's axis and to the radar's left. ``heading`` is in
    degrees to the person's left; 0 faces the radar's end of the room.

    Examples
    --------
    >>> wave = Action(Pose(), (Move(0.6, Pose(right_arm=150)), Move(0.6, Pose())))
    >>> wave.heading
    0.0
    """

    start: Pose
    moves: tuple[Move, ...]
    heading: float = 0.0
    # Off the axis: from on it, one antenna sees falls to the left and right as mirror images.
    position: tuple[float, float] = (3.2, 1.1)


STANDING = Pose()
CROUCHED = Pose(trunk=38, thigh=60, shank=-18, left_arm=25, right_arm=25, elbow=30)
SEATED = Pose(trunk=-3, thigh=88, shank=0, left_arm=10, right_arm=10, elbow=60)
REACHING = Pose(trunk=92, thigh=38, shank=-14, left_arm=-10, right_arm=20)
ON_SEAT_BONES = Pose(trunk=28, thigh=112, shank=35, left_arm=-10, right_arm=-10, spread=25)
ON_BACK = Pose(trunk=-82, thigh=112, shank=66, left_arm=70, right_arm=80, spread=45)


def _topple(lean: Pose, fallen: Pose, heading: float = 0) -> Action:
    """Lose balance, drop, and let the arms come to rest."""
    rest = fallen._replace(elbow=fallen.elbow + 25, spread=fallen.spread + 12)
    return Action(STANDING, (Move(0.6, lean), Move(0.8, fallen, "drop"), Move(0.7, rest)), heading)


def _topple_forwards(heading: float) -> Action:
    lean = Pose(pitch=6, trunk=6, left_arm=20, right_arm=20)
    fallen = Pose(pitch=82, thigh=8, shank=-12, left_arm=125, right_arm=135, elbow=45, spread=25)
    return _topple(lean, fallen, heading)


_WALK = (Move(3.0, Pose(travel=3.1, trunk=4, elbow=20), "steady"),)

# In the order of Table 3 of the SE-RCNet paper (Huang et al., Sensors 24(16):5294, 2024).
ACTIONS = {
    "sit_down": Action(STANDING, (Move(1.0, CROUCHED), Move(0.9, SEATED))),
    "fall_sitting": Action(
        STANDING, (Move(0.9, CROUCHED), Move(0.65, ON_SEAT_BONES, "drop"), Move(1.0, ON_BACK))
    ),
    "pick_up": Action(STANDING, (Move(1.2, REACHING), Move(0.3, REACHING), Move(1.2, STANDING))),
    "fall_sideways": _topple(
        Pose(roll=-6, spread=15), Pose(roll=-83, thigh=22, shank=-18, right_arm=70, spread=30)
    ),
    "stand_up": Action(SEATED, (Move(0.8, CROUCHED), Move(0.9, STANDING))),
    "fall_backwards": _topple(
        Pose(pitch=-6, left_arm=25, right_arm=25),
        Pose(pitch=-85, trunk=10, thigh=15, shank=-10, left_arm=45, right_arm=35, spread=40),
    ),
    "walk_towards": Action(STANDING, _WALK, position=(5.2, 0.6)),
    "walk_away": Action(STANDING, _WALK, heading=180, position=(1.8, 0.6)),
    "fall_right_45": _topple_forwards(-45),
    "fall_left_45": _topple_forwards(45),
}
