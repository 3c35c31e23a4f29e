"""Prints the lines that tell how a command is getting on."""

import sys

from tqdm import tqdm


def say(line: str) -> None:
    """Prints above any progress bar. Uses stdout, as job services log all of stderr as errors."""
    encoding = sys.stdout.encoding or "utf-8"
    tqdm.write(line.encode(encoding, "backslashreplace").decode(encoding), sys.stdout)
    sys.stdout.flush()
