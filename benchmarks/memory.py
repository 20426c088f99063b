"""Peak memory, for the benchmarks that run outside asv."""

import resource
import sys


def peak_bytes():
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else 1024 * peak
