"""Place frames on the radar's regular grid, from their counters and time stamps."""

import numpy as np


def counter_steps(counter: np.ndarray, bits: int) -> np.ndarray:
    """Return the signed steps of a counter that wraps around."""
    half = 1 << (bits - 1)
    return np.mod(np.diff(counter.astype(np.int64)) + half, 2 * half) - half


def slots_from(steps: np.ndarray, counter: str) -> np.ndarray:
    """Return each frame's place on the grid, refusing steps that no lost frame explains."""
    longest_gap = 1000 + 10 * len(steps)
    wrong = np.flatnonzero((steps < 1) | (steps > longest_gap))
    if wrong.size:
        raise ValueError(
            f"the {counter} moves by {steps[wrong[0]]:.0f} frames after frame {wrong[0] + 1}: "
            "the file is damaged, or joins separate recordings"
        )
    return np.concatenate([[0], np.cumsum(steps)]).astype(np.int64)


def fitted_period(slots: np.ndarray, times: np.ndarray) -> float:
    """Fit a line to time stamps that are rounded, and of which a few may be far out."""
    half = len(slots) // 2
    rough = np.median((times[half:] - times[:-half]) / (slots[half:] - slots[:-half]))
    errors = times - rough * slots
    errors = np.abs(errors - np.median(errors))
    good = errors <= max(6 * np.median(errors), abs(rough) / 2)
    return float(np.polyfit(slots[good], times[good], 1)[0])
