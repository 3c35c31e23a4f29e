"""`estimator-kit install-contrib`: gets TensorFlow 1.15's own `tf.contrib`."""

import sys
from collections.abc import Sequence

from estimator_kit import command
from estimator_kit.compat.legacy.originals import wheels
from estimator_kit.config.parser import Parser
from estimator_kit.console import say

_DESCRIPTION = """Downloads the wheels of TensorFlow 1.15.5 and its Estimator (106 MiB) with pip or
uv, and unpacks their Python, with tf.contrib, into your cache or the folder that
ESTIMATOR_KIT_CONTRIB names. Running it again repairs files that are missing or damaged."""


def main(arguments: Sequence[str], program: str = "python -m estimator_kit.install_contrib") -> int:
    """Unpacks `tf.contrib` unless it is there and whole, and returns the exit code."""
    parser = Parser(program, "[--from WHEEL ...]", _DESCRIPTION)
    parser.add_argument(
        "--from",
        action="extend",
        nargs="+",
        default=[],
        dest="wheels",
        metavar="WHEEL",
        help="Download nothing, and take the two wheels from these files or this folder.",
    )
    return command.exit_code_of(lambda: _install(parser.read(arguments).wheels))


def _install(given: Sequence[str]) -> None:
    if wheels.is_whole():
        say(f"tf.contrib is already in {wheels.folder()}")
    else:
        wheels.install(given)
        say(f"Unpacked tf.contrib into {wheels.folder()}")


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
