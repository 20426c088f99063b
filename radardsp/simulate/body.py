"""An articulated body: from an action to the paths of the points that scatter from it."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d

from .actions import Action, Pose

RATE = 120.0  # poses a second

_STYLES = {
    "smooth": lambda u: u**3 * (10 - 15 * u + 6 * u**2),  # least jerk
    "steady": lambda u: u - np.sin(2 * np.pi * u) * (2 * u - 1) ** 4 / (2 * np.pi),
    "drop": lambda u: (np.cosh(2.8 * u) - 1) / (np.cosh(2.8) - 1),  # an inverted pendulum
}

# Between which joints a part lies; its scatterers; their offset from the bone (m), and the part's
# radar cross-section from the side (m^2), both for an average build.
_TRUNK = [
    ("pelvis", "neck", 1, 0.05, 0.50),  # the one strong glint of the chest
    ("pelvis", "neck", 7, 0.10, 0.20),
    ("neck", "crown", 2, 0.04, 0.04),
]
_LIMBS = [
    ("hip", "knee", 3, 0.04, 0.08),
    ("knee", "ankle", 3, 0.03, 0.04),
    ("shoulder", "elbow", 2, 0.02, 0.025),
    ("elbow", "hand", 3, 0.02, 0.015),
]
_PARTS = _TRUNK + [
    (f"{side} {limb[0]}", f"{side} {limb[1]}", *limb[2:])
    for side in ("left", "right")
    for limb in _LIMBS
]
# For each scatterer, the joint that its part ends in.
ENDS = np.repeat([part[1] for part in _PARTS], [part[2] for part in _PARTS])


@dataclass(frozen=True)
class Person:
    """What stays the same from take to take."""

    height: float  # m
    girth: float  # this and the rest are relative to the average
    pace: float
    stride: float
    habits: np.ndarray  # how far each joint of a Pose goes

    @classmethod
    def draw(cls, rng: np.random.Generator) -> "Person":
        height, girth, pace, stride = rng.uniform((1.55, 0.8, 0.85, 0.9), (1.88, 1.25, 1.15, 1.1))
        spread = Pose(0.1, 0.04, 0.1, 0.25, 0.25, 0.3, 0.3, pitch=0.02, roll=0.02, travel=0.08)
        return cls(height, girth, pace, stride, 1 + rng.uniform(-1, 1, len(spread)) * spread)


def perform(
    action: Action, person: Person, duration: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return one take, sampled at ``RATE``, in the room's axes (along, left, up).

    The result is each scatterer's position and the direction of its bone, both (3, time,
    scatterer), and the square root of its cross-section.
    """
    points, bones, strengths = scatterers(_poses(action, person, duration, rng), person, rng)
    heading = np.radians(180 + action.heading + rng.uniform(-8, 8))
    place = np.array([*(action.position + rng.uniform(-1, 1, 2) * (0.4, 0.15)), 0])
    return (
        _turn(points, 0, 1, heading) + place[:, None, None],
        _turn(bones, 0, 1, heading),
        strengths,
    )


def scatterers(
    pose: dict[str, np.ndarray], person: Person, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return what `perform` does, in the person's axes, for each field of a Pose over time."""
    joints = _skeleton(pose, person)
    points, bones, strengths = [], [], []
    for upper, lower, count, radius, area in _PARTS:
        bone = (joints[lower] - joints[upper])[..., None]
        along = (np.arange(count) + rng.uniform(0.3, 1, count)) / count
        offsets = rng.uniform(-1, 1, (3, 1, count)) * radius * person.girth
        points.append(joints[upper][..., None] + bone * along + offsets)
        bones.append(np.repeat(bone / np.linalg.norm(bone, axis=0), count, axis=-1))
        strengths.append(rng.uniform(0.5, 1.4, count) * np.sqrt(area * person.girth / count))
    return np.concatenate(points, -1), np.concatenate(bones, -1), np.concatenate(strengths)


def _poses(
    action: Action, person: Person, duration: float, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """Return each field of a Pose over time, with angles in radians."""
    time = np.arange(int(duration * RATE) + 2) / RATE
    pace = person.pace * rng.uniform(0.92, 1.08)
    tracks = np.repeat(np.array(action.start, float)[:, None], time.size, axis=1)
    start, previous = rng.uniform(0.4, 1.1), action.start
    for seconds, pose, style in action.moves:
        if style == "drop":  # gravity sets this pace
            seconds *= np.sqrt(person.height / 1.7) * rng.uniform(0.93, 1.07)
        else:
            seconds *= rng.uniform(0.92, 1.08) / pace
        # Moves overlap a little, so that the body does not halt between them.
        progress = _STYLES[style](np.clip((time - start) / (1.15 * seconds), 0, 1))
        tracks += np.outer(np.subtract(pose, previous), progress)
        start, previous = start + seconds * (1.15 if style == "drop" else 0.85), pose
    tracks *= (1 + (person.habits - 1) * rng.uniform(0.5, 1.5, len(tracks)))[:, None]
    # Nobody stands quite still, and no impact is instant.
    sway = gaussian_filter1d(rng.standard_normal(tracks.shape), 0.25 * RATE, mode="wrap")
    sway *= np.sqrt(RATE) * np.array(Pose(0.8, 0.3, 0.2, 3, 3, 4, 1.5, 0.15, 0.15))[:, None]
    tracks = gaussian_filter1d(tracks, 0.04 * RATE, mode="nearest") + sway
    return dict(zip(Pose._fields, [*np.radians(tracks[:-1]), tracks[-1]], strict=True))


def _skeleton(pose: dict[str, np.ndarray], person: Person) -> dict[str, np.ndarray]:
    """Return the joints as (3, time), in the person's axes (forwards, left, up)."""
    height = person.height

    def limb(fraction: float, angle: np.ndarray, sideways: np.ndarray | float = 0.0) -> np.ndarray:
        hanging = np.stack([np.sin(angle), np.zeros_like(angle), -np.cos(angle)])
        return fraction * height * _turn(hanging, 2, 1, -sideways)

    stride = 0.75 * height * person.stride
    cycle = 2 * np.pi * pose["travel"] / stride
    vigour = np.tanh(1.5 * np.abs(np.gradient(pose["travel"])) * RATE)
    # The feet stay planted, so bending the legs moves the pelvis.
    pelvis = -limb(0.245, pose["thigh"]) - limb(0.265, pose["shank"])
    pelvis[0] += 0.012 * vigour * np.sin(2 * cycle)
    pelvis[2] += 0.02 * vigour * np.cos(2 * cycle)
    neck = pelvis - limb(0.3, -pose["trunk"])
    joints = {"pelvis": pelvis, "neck": neck, "crown": neck - limb(0.17, -1.1 * pose["trunk"])}
    for side, sign in (("left", 1), ("right", -1)):
        across = np.array([[0], [sign * height * person.girth], [0]])
        swing = sign * vigour * np.sin(cycle)
        knee_bend = vigour * ((1 + sign * np.cos(cycle + 0.45)) / 2) ** 3
        thigh = pose["thigh"] + 0.3 * person.stride * swing + 0.3 * knee_bend
        arm = pose[f"{side}_arm"] - 0.3 * swing
        hip, shoulder = pelvis + 0.055 * across, neck + 0.11 * across
        knee = hip + limb(0.245, thigh)
        elbow = shoulder + limb(0.185, arm, sign * pose["spread"])
        joints |= {
            f"{side} hip": hip,
            f"{side} knee": knee,
            f"{side} ankle": knee + limb(0.265, thigh - pose["thigh"] + pose["shank"] - knee_bend),
            f"{side} shoulder": shoulder,
            f"{side} elbow": elbow,
            f"{side} hand": elbow + limb(0.22, arm + pose["elbow"], sign * pose["spread"]),
        }
    stacked = np.stack(list(joints.values()), axis=1)
    stacked = _turn(_turn(stacked, 2, 0, pose["pitch"]), 2, 1, pose["roll"])
    stacked[0] += pose["travel"]
    stacked[2] = 0.05 * np.logaddexp(0, stacked[2] / 0.05)  # the floor stops each joint, softly
    return dict(zip(joints, stacked.swapaxes(0, 1), strict=True))


def _turn(vectors: np.ndarray, first: int, second: int, angle: np.ndarray | float) -> np.ndarray:
    """Rotate from the axis ``first`` towards the axis ``second``."""
    turned = vectors.copy()
    turned[first] = vectors[first] * np.cos(angle) - vectors[second] * np.sin(angle)
    turned[second] = vectors[first] * np.sin(angle) + vectors[second] * np.cos(angle)
    return turned
