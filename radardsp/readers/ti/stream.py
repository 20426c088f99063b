"""The bytes that the radar sent: joined across files, and put back in order if still in packets."""

from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path

import numpy as np

from ...runtime import kernel

PAYLOAD = 1456  # bytes in a full packet
_HEADER = 14  # u32 sequence number from 1, u32 payload length, u48 count of earlier payload bytes
_SCAN = PAYLOAD * 4096


class Files:
    """Several files read as one. None is held open, so any thread may read."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self.paths = [path.absolute() for path in paths]
        self.edges = [0, *accumulate(path.stat().st_size for path in paths)]
        self.size = self.edges[-1]

    def read(self, start: int, stop: int) -> np.ndarray:
        out = np.empty(max(0, min(stop, self.size) - start), np.uint8)
        for path, first, last in zip(self.paths, self.edges, self.edges[1:], strict=False):
            if first < stop and start < last:
                part = out[max(first - start, 0) : last - start]
                with path.open("rb") as file:
                    file.seek(max(start - first, 0))
                    if file.readinto(part.data) != part.size:
                        raise OSError(f"{path} has become shorter since it was opened")
        return out

    def zero_filled(self) -> np.ndarray:
        """Return (start, stop) of each packet that the recorder replaced with zeros."""
        found = [np.zeros(0, np.int64)]
        for start in range(0, self.size, _SCAN):
            chunk = self.read(start, start + _SCAN)
            packets = chunk[: chunk.size - chunk.size % PAYLOAD].reshape(-1, PAYLOAD)
            found.append(start + PAYLOAD * np.flatnonzero(~packets.view(np.uint64).any(axis=1)))
        return np.concatenate(found)[:, None] + [0, PAYLOAD]


class Packets:
    """The payloads of a file that still has its packet headers, each placed by its byte count."""

    def __init__(self, files: Files) -> None:
        self.files = files
        headers = _scan(files)
        sequence, first, copy_of = np.unique(headers[:, 0], return_index=True, return_inverse=True)
        _, length, self.starts, self.offsets = headers[first].T.copy()
        # What lies before each packet must be what the packets missing there could have held.
        skipped = np.diff(sequence, prepend=0) - 1
        missing = self.starts - np.r_[0, (self.starts + length)[:-1]]
        wrong = (missing < skipped) | (missing > skipped * PAYLOAD)
        wrong[copy_of[headers[:, 2] != self.starts[copy_of]]] = True
        if wrong.any():
            raise ValueError(
                f"the header of packet {sequence[wrong.argmax()]} is damaged: its byte count does "
                "not fit its sequence number"
            )
        self.stops = self.starts + np.minimum(length, files.size - self.offsets)
        self.size = int(self.stops[-1])
        gaps = np.column_stack([np.r_[0, self.stops[:-1]], self.starts])
        self.holes = gaps[gaps[:, 0] < gaps[:, 1]]
        self.lost = int(skipped.sum())
        self.repeated = len(headers) - len(first)
        self.reordered = int((np.diff(first) < 0).sum())

    def read(self, start: int, stop: int) -> np.ndarray:
        """Return these bytes of the stream, with zeros for those that were lost."""
        out = np.zeros(max(0, min(stop, self.size) - start), np.uint8)
        inside = slice(self.stops.searchsorted(start, "right"), self.starts.searchsorted(stop))
        starts, stops, offsets = self.starts[inside], self.stops[inside], self.offsets[inside]
        # One read for each run of packets that follow one another in the file.
        jumps = np.flatnonzero(np.diff(offsets) != (stops - starts)[:-1] + _HEADER) + 1
        for run in np.split(np.arange(starts.size), jumps) if starts.size else []:
            first = int(offsets[run[0]])
            source = self.files.read(first, int(offsets[run[-1]]) + PAYLOAD)
            _place(source, offsets[run] - first, starts[run] - start, stops[run] - start, out)
        return out


def has_packet_headers(head: np.ndarray) -> bool:
    """The name does not tell; two plausible headers do, even if the first of all is damaged."""

    def length(at: int) -> int:
        return int.from_bytes(head[at + 4 : at + 8].tobytes(), "little")

    places = {0, _HEADER + length(0), *range(0, 4 * (_HEADER + PAYLOAD), _HEADER + PAYLOAD)}
    likely = [at for at in places if 0 < length(at) <= PAYLOAD]  # spares loading the kernel
    return sum(_walk(head[at:], np.empty((1, 4), np.int64))[0] for at in likely) >= 2


def nearly_whole(size: int, frame_bytes: int) -> bool:
    """Is it whole frames, but for the last part-filled packet that the card may not send?"""
    return -size % frame_bytes <= min(PAYLOAD, frame_bytes // 16)


def _scan(files: Files) -> np.ndarray:
    """Return (sequence number, length, byte count, payload's offset) for every packet."""
    found, position = [], 0
    while position + _HEADER < files.size:
        headers = np.empty((8192, 4), np.int64)
        count, end = _walk(files.read(position, position + _SCAN), headers)
        if not count:
            raise ValueError(f"the packet header at byte {position} is damaged")
        headers[:, 3] += position
        found.append(headers[:count].copy())
        position += end
    return np.concatenate(found)


@kernel
def _walk(chunk: np.ndarray, headers: np.ndarray) -> tuple[int, int]:
    """Follow plausible headers from the start; return their number and where the next would be."""
    count = position = 0
    while count < len(headers) and position + _HEADER < len(chunk):
        for field, (first, size) in enumerate(((0, 4), (4, 4), (8, 6))):
            headers[count, field] = 0
            for byte in range(size):
                headers[count, field] |= np.int64(chunk[position + first + byte]) << 8 * byte
        sequence, length, before = headers[count, 0], headers[count, 1], headers[count, 2]
        if not (0 < length <= PAYLOAD and 0 <= sequence - 1 <= before <= (sequence - 1) * PAYLOAD):
            break
        headers[count, 3] = position + _HEADER
        position += _HEADER + length
        count += 1
    return count, position


@kernel
def _place(
    source: np.ndarray, offsets: np.ndarray, starts: np.ndarray, stops: np.ndarray, out: np.ndarray
) -> None:
    for packet in range(len(offsets)):
        first = max(starts[packet], 0)
        payload, target = (
            source[offsets[packet] + first - starts[packet] :],
            out[first : stops[packet]],
        )
        for k in range(len(target)):
            target[k] = payload[k]
