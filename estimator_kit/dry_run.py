"""Runs a user's code for `check` or `compare` in a process whose changes to files do not last.

That process turns the guard on itself, with `compat.guard.start`.
"""

import json
import pathlib
from collections.abc import Sequence
from typing import Any

from estimator_kit.compat.guard import commands
from estimator_kit.config.parser import Parser
from estimator_kit.contract.errors import UsageError
from estimator_kit.process import termination


def add_flag_to(parser: Parser) -> None:
    """Adds `--allow-commands`."""
    parser.add_argument(
        "--allow-commands",
        action="store_true",
        help="Let your code start other programs, such as shell commands. What they do to your "
        "files is not undone.",
    )


def settings(folder: pathlib.Path, allows_commands: bool) -> dict[str, Any]:
    """Returns the guard's arguments. It will keep the changes in `folder`, in a scratch folder."""
    scratch = str(folder.parent)
    return {"scratch": scratch, "folder": str(folder), "allows_commands": allows_commands}


def run(command: Sequence[str], guard_folder: pathlib.Path, **popen_arguments: Any) -> int:
    """Runs a guarded process, and returns its exit code.

    Raises UsageError if the guard stopped it as it was about to start another program.
    """
    code = termination.run_child(command, **popen_arguments).returncode
    record = guard_folder / commands.RECORD
    if record.exists():
        file, line, source = json.loads(record.read_text())
        raise UsageError(
            f"{file}:{line} starts another program:\n  {source}\n"
            "That program could change your files, so the run has stopped before it. If it is "
            "harmless, give --allow-commands."
        )
    return code
