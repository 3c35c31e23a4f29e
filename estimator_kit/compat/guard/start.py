"""Turns the guard on."""

from __future__ import annotations

import os
import sys
import tempfile
from typing import Sequence

from . import (  # noqa: F401  Importing a module declares its hooks.
    commands,
    hooks,
    landlock,
    native_libraries,
    overlay,
    python27_files,
    python_files,
    tensorflow_files,
    tensorflow_ops,
)


def guard(scratch: str, folder: str, allows_commands: bool, unguarded: Sequence[str] = ()) -> None:
    """Guards this process and its forks until they end. Call it before TensorFlow loads.

    Args:
        scratch: the command's temporary folder, in which the process writes as usual.
        folder: a new folder in there, for the script's changes.
        allows_commands: lets the script start programs, and leaves those and C free to write.
        unguarded: folders of caches, whose changes are real.
    """
    sys.dont_write_bytecode = True
    overlay.create(scratch, folder, unguarded)
    tempfile.gettempdir()  # Python keeps to the usual folder, where a script may have its data.
    os.environ["TMPDIR"] = overlay.own_folder("tmp")
    os.mkdir(os.environ["TMPDIR"])
    commands.prepare(allows_commands)
    if not allows_commands:
        landlock.allow_writes_only_in([scratch, "/dev", "/proc", *unguarded])
    hooks.install()
    for supported in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
        supported.update([getattr(os, each.__name__) for each in supported])
    os.chdir(".")
