"""`python -m estimator_kit.scan`: tells what in legacy code will break, and runs none of it."""

import argparse
import sys
from collections.abc import Sequence

from estimator_kit import command
from estimator_kit.compat.legacy.ecosystem.numpy_1 import requirement
from estimator_kit.compat.legacy.releases import written_for
from estimator_kit.config.parser import Parser
from estimator_kit.scanning import report


def main(arguments: Sequence[str], program: str = "python -m estimator_kit.scan") -> int:
    """Scans the paths and prints the report. The exit code is 1 if there is a blocker."""
    parser = Parser(
        program,
        "[--tf1 | --written-for=RELEASE] [--numpy2] [--json] PATH ...",
        "Reads Python files and notebooks, and tells what is missing, what must be installed and "
        "what behaves otherwise now. Exits with 1 if there is a blocker.",
    )
    add = parser.add_argument
    add("paths", nargs="+", metavar="PATH", help="A file, or a folder to search.")
    add("--tf1", action="store_true", help="Judge the code as `run --tf1` would run it.")
    add("--written-for", metavar="RELEASE", help=written_for.HELP)
    add(requirement.FLAG, action="store_true", help="Judge it as `run --numpy2` would run it.")
    add("--json", action="store_true", help="Print the report as JSON.")
    return command.exit_code_of(lambda: _scan(parser.read(arguments)))


def _scan(given: argparse.Namespace) -> int:
    if given.numpy2:
        requirement.accept_numpy_2()
    found = report.scan(given.paths, written_for.from_flags(given.tf1, given.written_for))
    print(found.as_json() if given.json else found.as_text())
    return 0 if found.is_ready else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
