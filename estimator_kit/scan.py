"""`python -m estimator_kit.scan`: tells what in legacy code will break, and runs none of it."""

import argparse
import sys
from collections.abc import Sequence

from estimator_kit import command
from estimator_kit.compat.legacy.ecosystem.numpy_1 import requirement
from estimator_kit.compat.legacy.python2 import choice as python2_choice
from estimator_kit.compat.legacy.releases import written_for
from estimator_kit.config.parser import Parser
from estimator_kit.contract.errors import UsageError
from estimator_kit.scanning import baseline, python2, report


def main(arguments: Sequence[str], program: str = "python -m estimator_kit.scan") -> int:
    """Scans the paths and prints the report. The exit code is 1 if there is a blocker."""
    parser = Parser(
        program,
        "[FLAG ...] PATH ... | -m MODULE",
        "Reads Python files and notebooks, and tells what is missing, what must be installed and "
        "what behaves otherwise now. Exits with 1 if there is a blocker.",
    )
    add = parser.add_argument
    add("paths", nargs="*", metavar="PATH", help="An entry point, or a folder to judge in whole.")
    add("-m", "--module", default="", help="An entry point by its name, as for `run -m`.")
    add("--tf1", action="store_true", help="Judge the code as `run --tf1` would run it.")
    add("--written-for", metavar="RELEASE", help=written_for.HELP)
    add(python2.FLAG, action="store_true", help="Judge it as `run --python2` would run it.")
    add(requirement.FLAG, action="store_true", help="Judge it as `run --numpy2` would run it.")
    add("--json", action="store_true", help="Print the report as JSON.")
    add("--baseline", metavar="FILE", help="Leave out the findings that this file accepts.")
    add("--write-baseline", metavar="FILE", help="Accept all findings, and list them in this file.")
    words = ["--module" if word == "-m" else word for word in arguments]
    return command.exit_code_of(lambda: _scan(parser.read(words)))


def _scan(given: argparse.Namespace) -> int:
    if not given.paths and not given.module:
        raise UsageError("Give a script, a folder, or -m and a module. See --help.")
    if given.baseline and given.write_baseline:
        raise UsageError("Give only one of --baseline and --write-baseline.")
    if given.baseline:
        baseline.read(given.baseline)  # A wrong path should not cost the time of a scan.
    if given.numpy2:
        requirement.accept_numpy_2()
    release = written_for.from_flags(given.tf1, given.written_for)
    is_python2 = given.python2 or python2_choice.is_chosen()
    found = report.scan(given.paths, release, module=given.module, python2=is_python2)
    if given.write_baseline:
        found.write_baseline(given.write_baseline)
    if path := given.baseline or given.write_baseline:
        found = found.against_baseline(path)
    print(found.as_json() if given.json else found.as_text())
    return 0 if found.is_ready else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
