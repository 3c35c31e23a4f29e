"""Tells where a path leads: to this machine's disk, to its memory or to a bucket."""

import atexit
import functools
import os
import re
import shutil
import tempfile

WILDCARD = re.compile(r"[*?[]")


def local_path(path: str) -> str | None:
    """Returns the path as the operating system takes it, or None if only TensorFlow can open it."""
    plain = path.removeprefix("file://")
    return None if "://" in plain else plain


def is_on_this_machine(path: str) -> bool:
    """Returns whether other machines cannot see the path. That holds for `ram://` too."""
    return path.startswith("ram://") or local_path(path) is not None


def without_wildcards(folder: str) -> str:
    """Returns a name for a folder that TensorFlow does not take for a pattern when it restores."""
    local = local_path(folder)
    return _link_to(os.path.abspath(local)) if local and WILDCARD.search(local) else folder


@functools.cache
def _link_to(folder: str) -> str:
    """Returns a temporary link to the folder, with no wildcard in its name."""
    holder = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, holder, ignore_errors=True)
    link = os.path.join(holder, WILDCARD.sub("_", os.path.basename(folder)))
    os.symlink(folder, link)
    return link


def absolute_if_loadable(path: str) -> str:
    """Returns the absolute path, unless TensorFlow could then no longer load what is there."""
    local = local_path(path)
    if not local:
        return path
    return local if WILDCARD.search(os.path.abspath(local)) else os.path.abspath(local)
