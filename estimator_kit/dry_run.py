"""Runs a user's code for `check` or `compare` in a process whose changes to files do not last.

That process turns the guard on itself, with `compat.guard.start`.
"""

import contextlib
import json
import os
import pathlib
import shutil
import stat
import tempfile
from collections.abc import Iterator, Sequence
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


@contextlib.contextmanager
def scratch_folder() -> Iterator[pathlib.Path]:
    """Makes a temporary folder, and removes it also when the command is terminated."""
    with termination.unwinding():
        folder = pathlib.Path(tempfile.mkdtemp(prefix="estimator-kit-")).resolve()
        try:
            yield folder
        finally:
            _remove(folder)


def settings(folder: pathlib.Path, allows_commands: bool) -> dict[str, Any]:
    """Returns the guard's arguments, for it to keep the changes in a new folder in the scratch."""
    scratch = str(folder.parent)
    return {"scratch": scratch, "folder": str(folder), "allows_commands": allows_commands}


def run(command: Sequence[str], guard_folder: pathlib.Path, **popen_arguments: Any) -> int:
    """Returns the process's exit code. Raises UsageError if the guard has stopped it."""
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


def _remove(folder: pathlib.Path) -> None:
    """Removes a tree of links to real files, whose modes TemporaryDirectory might change."""
    for parent, names, _ in os.walk(folder):
        for path in (os.path.join(parent, name) for name in names):
            if not os.path.islink(path):
                os.chmod(path, stat.S_IRWXU)  # The script may have made it read-only.
    shutil.rmtree(folder, ignore_errors=True)
