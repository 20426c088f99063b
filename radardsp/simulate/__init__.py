"""Simulated raw frames: ground truth for tests, and data to try the library on."""

from .actions import ACTIONS, Action, Move, Pose
from .room import recording
from .sensors import SENSORS, Sensor, point_targets
from .studies import study

__all__ = [
    "ACTIONS",
    "SENSORS",
    "Action",
    "Move",
    "Pose",
    "Sensor",
    "point_targets",
    "recording",
    "study",
]
