"""``radarnets monitor`` and ``score-events``."""

import json
import os
import signal
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from radardsp.commands import plain_messages

ModelFile = Annotated[Path, Argument(help="A .safetensors or .onnx model.")]
Hop = Annotated[float, Option(help="Seconds between decisions.")]
Threshold = Annotated[float, Option(help="The smoothed probability that makes an event.")]
Falls = Annotated[
    list[str] | None,
    Option("--fall", help="A class that is a fall; may be repeated. By default, told by name."),
]
Postures = Annotated[
    bool | None,
    Option("--postures/--actions", help="What the classes are. By default, told from the model."),
]


def monitor(
    model: ModelFile,
    recording: Annotated[Path, Argument(help="A recording, finished or still being written.")],
    follow: Annotated[bool, Option("--follow", help="Wait for more frames for ever.")] = False,
    config: Annotated[Path | None, Option(help="A side file or radar.toml.")] = None,
    hop: Hop = 0.5,
    threshold: Threshold = 0.6,
    falls: Falls = None,
    postures: Postures = None,
    timeout: Annotated[float, Option(help="Seconds without frames that are a fault.")] = 3.0,
    scores: Annotated[bool, Option("--scores", help="Print every window's scores too.")] = False,
) -> None:
    """Watch a recording, and print one line of JSON for each event."""
    from radardsp.stream import sources

    from ..monitoring.monitor import Monitor

    with plain_messages():
        watcher = Monitor(
            model,
            hop=hop,
            threshold=threshold,
            falls=falls or None,
            postures=postures,
            timeout=timeout,
            scores=scores,
        )
        chunks = sources.follow(recording, patience=timeout, wait=follow, config=config)
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            try:
                for event in watcher.run(chunks):
                    print(event, flush=True)
            except KeyboardInterrupt:
                print(*watcher.finish(), sep="\n", flush=True)
                raise SystemExit(130) from None
        except BrokenPipeError:
            # Python flushes standard output once more as it exits.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            raise SystemExit(141) from None


def score_events(
    model: ModelFile,
    manifest: Annotated[Path, Argument(help="A CSV with path, label, start and end.")],
    hop: Hop = 0.5,
    threshold: Threshold = 0.6,
    falls: Falls = None,
    postures: Postures = None,
    tolerance: Annotated[
        float | None, Option(help="Seconds after an event's end in which an alarm still counts.")
    ] = None,
) -> None:
    """Replay labelled recordings, and print event recall, false alarms per hour and delay."""
    from ..monitoring import scoring

    with plain_messages():
        options = {"hop": hop, "threshold": threshold, "falls": falls or None, "postures": postures}
        found = scoring.score_events(model, manifest, tolerance=tolerance, **options)
    print(json.dumps(found, indent=2))
    if found["simulated"]:
        print(
            "These data are simulated: the scores say nothing about real people.", file=sys.stderr
        )


COMMANDS = monitor, score_events
