"""Tell sound frames from those of a failing radar, and say when a failure begins and ends."""

from typing import NamedTuple

import numpy as np

from ..runtime import kernel

_FAULTS = ("", "not_finite", "blank", "saturated", "frozen", "garbage")
_NOT_FINITE, _BLANK, _SATURATED, _FROZEN, _GARBAGE, _UNFAMILIAR, _NOISE = range(1, 8)

_LARGEST = 1e15  # any more, and a power overflows float32
_CLIPPED = 0.1  # share of a frame's samples at its two extremes
_STEADY = 16  # frames in a row that differ by under a tenth of their power: there are still echoes
_JUMP = 1e4  # in power, from one frame to the next
_SPREAD = 0.25  # median over mean power along range: 0.45 to 1 for noise, far less for echoes
_LOSS = 0.25  # the share of frames that may be lost for good, and the seconds that may be at once
_RECOVERY = 1.0  # s of sound frames that end a fault, and of mere noise that begin one


class Change(NamedTuple):
    """A fault that began after the sound frame at ``start``, or its end if ``fault`` is empty."""

    time: float
    fault: str
    start: float


class Health:
    """Judges each frame by itself and by the one before, however they are cut into chunks."""

    def __init__(self) -> None:
        self.faults: set[str] = set()  # those of the outage in progress
        self._previous = np.empty(0, np.float32)
        self._memory = np.zeros(2)
        self._seen = self._sound = self._echoed = self._failed = self._began = np.nan
        self._lost = 0.0

    def sound(
        self, times: np.ndarray, frames: np.ndarray, step: float, *, beat: bool
    ) -> tuple[np.ndarray, list[Change]]:
        """Return which of (frame, ..., sample) can be used, and the changes that they bring."""
        values = frames.reshape(len(frames), -1).view(np.float32)
        codes = np.empty(len(frames), np.int8)
        _inspect(values, self._previous, self._memory, codes)
        self._previous = values[-1].copy()
        if (doubtful := codes >= _UNFAMILIAR).any():
            verdicts = np.where(codes[doubtful] == _NOISE, _NOISE, _GARBAGE)
            codes[doubtful] = verdicts * _echoless(frames[doubtful], beat=beat)
        sound = (codes == 0) | (codes == _NOISE)
        if np.isnan(self._seen):
            self._seen = self._sound = self._echoed = float(times[0])
        troubled = self.faults or self._lost or codes.any()
        if troubled or times[-1] - self._sound > (len(times) + 0.5) * step:
            rows = zip(times.tolist(), codes.tolist(), strict=True)
            return sound, [change for row in rows for change in self._follow(*row, step)]
        self._seen = self._sound = self._echoed = float(times[-1])
        return sound, []

    def fail(self, time: float, fault: str) -> list[Change]:
        """Note a fault, and report it unless this outage already has."""
        self._failed = time
        if fault in self.faults:
            return []
        if not self.faults:
            self._began = self._sound
        self.faults.add(fault)
        return [Change(time, fault, self._began)]

    def _follow(self, time: float, code: int, step: float) -> list[Change]:
        changes, patience = [], max(_LOSS, 2 * step)
        # A leaking bucket: one long gap fills it, and so does a steady loss of frames.
        lost = max(0.0, self._lost + (1 - _LOSS) * (time - self._sound) - step)
        if lost > patience and time - self._seen > 1.5 * step:
            changes += self.fail(min(time, self._seen + patience), "gap")
            self._failed = time
        if code != _NOISE:
            self._echoed = time
        elif time > self._echoed + max(_RECOVERY, _STEADY * step):
            changes += self.fail(time, "garbage")
        code %= _NOISE
        # Sound radars repeat a frame now and then.
        if code and (code != _FROZEN or (lost > patience and not self.faults - {"frozen"})):
            changes += self.fail(time, _FAULTS[code])
        elif code and lost > patience:
            self._failed = time
        elif not code:
            self._sound, self._lost = time, min(lost, patience)
            if self.faults and time >= self._failed + _RECOVERY:
                self.faults.clear()
                changes.append(Change(time, "", self._began))
        self._seen = time
        return changes


@kernel
def _inspect(frames: np.ndarray, previous: np.ndarray, memory: np.ndarray, out: np.ndarray) -> None:
    """``memory`` counts steady frames up to ``_STEADY``, and has the power of the last.

    A radar that removes static echoes itself is never steady, and its weaker frames look like
    noise. So those only count as garbage when nothing else comes.
    """
    size = frames.shape[1]
    for row in range(len(frames)):
        frame, before = frames[row], frames[row - 1] if row else previous
        total = squares = change = 0.0
        for k in range(size):
            total += frame[k]
            squares += np.float64(frame[k]) ** 2
        if not squares < _LARGEST**2:
            out[row] = _NOT_FINITE
            continue
        for k in range(len(before)):
            change += np.float64(frame[k] - before[k]) ** 2
        low = high = frame[0]
        for k in range(size):
            low, high = min(low, frame[k]), max(high, frame[k])
        extremes = 0
        for k in range(size):
            extremes += (frame[k] == low) | (frame[k] == high)
        power = squares - total**2 / size
        if low == high:
            out[row] = _BLANK if high == 0 else _SATURATED
        elif extremes > max(4, _CLIPPED * size):
            out[row] = _SATURATED
        elif len(before) and change == 0:
            out[row] = _FROZEN
        elif change < power:
            out[row] = 0
        elif memory[0] < _STEADY:
            out[row] = _NOISE
        else:
            out[row] = _GARBAGE if power > _JUMP * memory[1] else _UNFAMILIAR
        if out[row] == 0 and change < 0.1 * power:
            memory[0], memory[1] = min(memory[0] + 1, _STEADY), power
        elif memory[0] < _STEADY:
            memory[0] = 0


def _echoless(frames: np.ndarray, *, beat: bool) -> np.ndarray:
    """Noise lies evenly along range. A person who alone makes frames differ does not."""
    frames = frames.reshape(len(frames), -1, frames.shape[-1])
    frames = frames - frames.mean(axis=-1, keepdims=True) if beat else frames
    power = (np.abs(np.fft.fft(frames) if beat else frames) ** 2).mean(axis=1)
    return np.median(power, axis=1) > _SPREAD * power.mean(axis=1)
