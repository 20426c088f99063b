"""Turn the scores of overlapping windows into events, each told once."""

import json
from collections import deque
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from math import inf

import numpy as np

# Shares of a window's length.
_PAUSE = 0.25  # stillness that ends a movement
_LEAD = 0.4  # a movement that begins within this lies in the window much as in a clip
_HELD = 0.7  # a longer movement may be several actions
_LEAST = 0.25  # of a movement that began earlier, which a window must still hold

_BLIP = 0.15  # s
_SMOOTHING = 2.0  # s of consecutive windows, whose scores are averaged


@dataclass(frozen=True)
class Event:
    """Something that the monitor has found. Times are seconds on the recording's own clock.

    ``event`` is ``fall``, ``activity``, ``posture``, ``movement`` (none of the classes), ``idle``,
    ``fault``, ``recovered``, ``started``, ``ended`` or ``scores``. It was decided at ``time``, and
    is about what began at ``start``.

    Examples
    --------
    >>> print(Event(14.5, "fall", "fall_backwards", start=10.2, confidence=0.97))
    {"time": 14.5, "event": "fall", "label": "fall_backwards", "start": 10.2, "confidence": 0.97}
    """

    time: float
    event: str
    label: str | None = None
    start: float | None = None
    confidence: float | None = None
    scores: dict[str, float] | None = None

    def __str__(self) -> str:
        """One line of JSON."""
        given = {name: value for name, value in vars(self).items() if value is not None}
        return json.dumps({k: round(v, 3) if isinstance(v, float) else v for k, v in given.items()})


@dataclass(frozen=True)
class Sight:
    """What one window shows. The functions cost time, and are called only if need be."""

    start: float
    time: float
    complete: bool  # no fault, and frames up to its end
    moving: Callable[[], np.ndarray]  # the times of brisk movement
    present: Callable[[], bool]
    scores: Callable[[], np.ndarray]


class Tracker:
    """What the trackers of actions and of postures share."""

    def __init__(
        self,
        classes: Sequence[str],
        falls: Collection[str],
        duration: float,
        hop: float,
        threshold: float,
    ) -> None:
        self._classes, self._is_fall = classes, np.array([name in falls for name in classes])
        self._duration, self._threshold = duration, threshold
        self._smoothing = max(1, round(_SMOOTHING / hop))
        self.state: str | None = None  # the last thing told that still holds
        self._presence = True, 0.0  # whether somebody is there, and since when

    def see(self, sight: Sight) -> Iterator[Event]:
        raise NotImplementedError

    def close(self, time: float) -> Iterator[Event]:
        """Tell what was waiting for more windows."""
        yield from ()

    def _verdict(self, scores: Collection[np.ndarray], kind: str, time: float) -> Event | None:
        """The kinds of fall count together: doubt about its direction must not hide one."""
        mean = np.mean(list(scores), axis=0)
        if (fallen := float(mean[self._is_fall].sum())) >= self._threshold:
            label = self._classes[(mean * self._is_fall).argmax()]
            return Event(time, "fall", label, confidence=fallen)
        if (best := float(mean.max())) >= self._threshold:
            return Event(time, kind, self._classes[mean.argmax()], confidence=best)
        return None

    def _idle(self, sight: Sight, present: bool) -> Iterator[Event]:
        if self.state is None or present != self._presence[0]:
            self._presence = present, sight.time
        label = "still" if present else "empty"
        settled = self.state is None or sight.time >= self._presence[1] + _SMOOTHING
        if settled and self.state != label:
            self.state = label
            yield Event(sight.time, "idle", label, sight.start)


@dataclass
class _Movement:
    began: float
    last: float
    scores: deque[np.ndarray]
    told: str | None = None
    fallen_until: float = -inf
    over: bool = False


class Actions(Tracker):
    """Asks the model only about movements, in the windows that frame them as its clips did."""

    _movement: _Movement | None = None
    _still_until = _fall_told = -inf

    def see(self, sight: Sight) -> Iterator[Event]:
        duration, pause = self._duration, _PAUSE * self._duration
        if self.state and sight.start + (_LEAD + _PAUSE / 2) * duration < self._still_until:
            return  # nothing can have begun early enough in this window
        moving = sight.moving()
        runs = np.split(moving, np.flatnonzero(np.diff(moving) > pause) + 1)
        spans = [(float(run[0]), float(run[-1])) for run in runs if run.size]
        first, last = next((span for span in spans if span[1] - span[0] >= _BLIP), (inf, inf))
        if self._movement and first > self._movement.last + pause:
            yield from self.close(sight.time)
            self._movement = None
        if first == inf and sight.complete:
            self._still_until = sight.time
            yield from self._idle(sight, sight.present())
        if first > sight.start + _LEAD * duration:
            return
        self.state = None
        movement = self._movement or _Movement(first, last, deque(maxlen=self._smoothing))
        if not self._movement and first + pause < self._fall_told:
            # The windows of the movement before held this one too, and it was the fall in them.
            movement.told, movement.fallen_until = "", self._fall_told
        self._movement, movement.last = movement, max(last, movement.last)
        if movement.began >= sight.start or last >= sight.start + _LEAST * duration:
            movement.scores.append(sight.scores())
            if len(movement.scores) == self._smoothing:
                yield from self._tell(movement, sight.time, sight.complete)
        else:
            yield from self.close(sight.time)

    def close(self, time: float) -> Iterator[Event]:
        movement = self._movement
        if not movement or movement.over:
            return
        movement.over = True
        if 0 < len(movement.scores) < self._smoothing:
            yield from self._tell(movement, time, False)
        if movement.told is None:
            yield Event(time, "movement", start=movement.began)

    def _tell(self, movement: _Movement, time: float, complete: bool) -> Iterator[Event]:
        event = self._verdict(movement.scores, "activity", time)
        if not event:
            return
        # Windows that overlap one with a fall show that same fall, or its aftermath.
        news = time - self._duration > movement.fallen_until
        if event.event == "fall":
            movement.fallen_until = time
        # The tail of one action can look like another, and so can a window that is cut short.
        long = complete and movement.last - movement.began > _HELD * self._duration
        other = movement.told is None or (long and event.label != movement.told)
        if news and (event.event == "fall" or other):
            start = movement.began if movement.told is None else time - self._duration
            movement.told = event.label
            if event.event == "fall":
                self._fall_told = time
            yield replace(event, start=max(start, movement.began))


class Postures(Tracker):
    """Asks the model about every window in which somebody is there, and tells the changes."""

    _scores: tuple[np.ndarray, ...] = ()

    def see(self, sight: Sight) -> Iterator[Event]:
        if not sight.complete:
            self._scores = ()
            return
        if not (sight.moving().size or sight.present()):
            self._scores = ()
            yield from self._idle(sight, False)
            return
        self._presence = True, sight.time
        self._scores = (*self._scores, sight.scores())[-self._smoothing :]
        if len(self._scores) == self._smoothing:
            yield from self._tell(sight.time)

    def close(self, time: float) -> Iterator[Event]:
        if self._scores:
            yield from self._tell(time)

    def _tell(self, time: float) -> Iterator[Event]:
        if event := self._verdict(self._scores, "posture", time):
            state = "fall" if event.event == "fall" else f"posture {event.label}"
            if state != self.state:
                self.state = state
                yield replace(event, start=time - self._duration)
