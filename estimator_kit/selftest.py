"""`python -m estimator_kit.selftest`: does this accelerator compute what the CPU does?"""

import sys
from collections.abc import Sequence

from estimator_kit import command
from estimator_kit.comparison import verdicts
from estimator_kit.process import termination
from estimator_kit.selftesting import request


def main(arguments: Sequence[str], program: str = "python -m estimator_kit.selftest") -> int:
    """Runs the programs on the address and reports. Returns the exit code of the verdict."""
    return command.exit_code_of(lambda: _test(request.parse(arguments, program)))


def _test(asked: request.SelftestRequest) -> int:
    from estimator_kit.selftesting import trials  # It imports NumPy.

    with termination.temporary_folder() as scratch:
        report = trials.run(asked, scratch)
    print(report.as_json() if asked.json else report.as_text())
    return verdicts.EXIT_CODES[report.verdict]


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
