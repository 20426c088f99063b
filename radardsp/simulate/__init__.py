"""Simulated raw frames: ground truth for tests, and data to try the library on."""

from .actions import ACTIONS, Action, Move, Pose
from .postures import POSTURES, bedside, breather
from .room import recording
from .sensors import SENSORS, Sensor, point_targets
from .sequences import sequence
from .studies import bedside_study, study

__all__ = [
    "ACTIONS",
    "POSTURES",
    "SENSORS",
    "Action",
    "Move",
    "Pose",
    "Sensor",
    "bedside",
    "bedside_study",
    "breather",
    "point_targets",
    "recording",
    "sequence",
    "study",
]
