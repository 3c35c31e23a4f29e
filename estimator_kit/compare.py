"""`python -m estimator_kit.compare`: does a script give the same results here as it did?"""

import pathlib
import sys
from collections.abc import Sequence

from estimator_kit import command
from estimator_kit.comparison import request, verdicts
from estimator_kit.compat.legacy.ecosystem.numpy_1 import requirement
from estimator_kit.contract.errors import WriteFailed
from estimator_kit.process import termination


def main(arguments: Sequence[str], program: str = "python -m estimator_kit.compare") -> int:
    """Runs the script on both sides and reports. Returns the exit code of the verdict."""
    return command.exit_code_of(lambda: _compare(request.parse(arguments, program)))


def _compare(asked: request.CompareRequest) -> int:
    from estimator_kit.comparison import plan, report  # They import NumPy.

    if asked.numpy2:
        requirement.accept_numpy_2()
    requirement.check()
    with termination.temporary_folder() as scratch:
        found = report.Report(asked, plan.compare(asked, scratch))
    print(found.as_json() if asked.json else found.as_text())
    for path in asked.report:
        text = found.as_json() if path.lower().endswith(".json") else found.as_markdown()
        try:
            pathlib.Path(path).write_text(f"{text}\n", "utf-8", "backslashreplace")
        except OSError as error:
            raise WriteFailed(f"Cannot write {path}: {error.strerror}.") from None
    return verdicts.EXIT_CODES[found.verdict]


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
