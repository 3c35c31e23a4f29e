"""`python -m estimator_kit.scan`: tells what in legacy code will break, and runs none of it."""

import sys
from collections.abc import Sequence

from estimator_kit import command
from estimator_kit.config.parser import Parser
from estimator_kit.scanning import report


def main(arguments: Sequence[str], program: str = "python -m estimator_kit.scan") -> int:
    parser = Parser(
        program,
        "[--tf1] [--json] PATH ...",
        "Reads Python files and notebooks, and tells what is missing, what must be installed and "
        "what behaves otherwise now. Exits with 1 if there is a blocker.",
    )
    add = parser.add_argument
    add("paths", nargs="+", metavar="PATH", help="A file, or a folder to search.")
    add("--tf1", action="store_true", help="Judge the code as `run --tf1` would run it.")
    add("--json", action="store_true", help="Print the report as JSON.")
    reports = []

    def work() -> None:
        given = parser.read(arguments)
        reports.append(found := report.scan(given.paths, given.tf1))
        print(found.as_json() if given.json else found.as_text())

    return command.exit_code_of(work) or int(not reports[0].is_ready)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
