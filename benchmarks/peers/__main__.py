"""Time each job beside its fastest peer: ``python -m benchmarks.peers [JOB ...]``.

This folder has no ``__init__.py``, so that asv does not import it, and with it the peers.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from benchmarks.peers import detection, dsp, exported, readers, training

JOBS = dsp.JOBS | detection.JOBS | readers.JOBS | training.JOBS | exported.JOBS


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"any of {', '.join(JOBS)}")
    names = parser.parse_args().jobs or list(JOBS)
    if unknown := set(names) - set(JOBS):
        parser.error(f"no job {unknown.pop()!r}; choose from {', '.join(JOBS)}")
    print("| Job | Peer | Ours, ms | Peer, ms | Ratio | Target | Floor, ms |\n" + "|---" * 7 + "|")
    for name in names:
        # A process each, so that no job inherits another's threads or warm memory.
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            ratios = process.submit(JOBS[name]).result()
        for r in ratios:
            floor = f"{1e3 * r.floor_seconds:.3g}" if r.floor_seconds else ""
            target = f"{r.target:g}" + (", missed" if r.speedup < r.target else "")
            times = f"{1e3 * r.ours_seconds:.4g} | {1e3 * r.peer_seconds:.4g}"
            print(
                f"| {r.job} | {r.peer} | {times} | {r.speedup:.2f} | {target} | {floor} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
