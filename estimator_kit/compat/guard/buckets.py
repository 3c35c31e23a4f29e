"""Keeps a script's changes to `gs://` and other remote file systems in local files.

What it writes at a URL goes to a local file, which then hides the remote one. What it deletes is
only marked as removed.
"""

from __future__ import annotations

import os
import re

from . import overlay

# What is in ram:// ends with the process.
_URL = re.compile(r"(?!file://|ram://)[A-Za-z][A-Za-z0-9.]*://")


def is_url(path: str) -> bool:
    """Returns whether a path is on a remote file system."""
    return bool(_URL.match(path))


def folder() -> str:
    """Returns the folder for the local files, in which `gs://a/b` is `gs/a/b`."""
    return overlay.own_folder("buckets")


def local_path(url: str) -> str:
    """Returns where the script's own version of a URL is, or would be."""
    return f"{folder()}/{url.replace('://', '/', 1)}"


def url_of(path: str) -> str:
    """Undoes `local_path`."""
    return path[len(folder()) + 1 :].replace("/", "://", 1)


def is_removed(url: str) -> bool:
    """Returns whether the script has deleted what was at this URL."""
    return overlay.is_removed(_without_spare_slashes(url))


def mark_removed(url: str) -> None:
    """Hides what is at this URL and below it."""
    overlay.mark_removed(_without_spare_slashes(url))


def to_read(url: str) -> str:
    """Returns the URL, or its local path if the script has changed it or that checkpoint."""
    local = local_path(url)
    is_own = os.path.exists(local) or os.path.exists(f"{local}.index")
    return local if is_own or is_removed(url) else url


def to_create(url: str) -> str:
    """Returns the local path, whose folder then exists, as a bucket needs none to be made."""
    local = local_path(url)
    os.makedirs(os.path.dirname(local), exist_ok=True)
    return local


def written() -> list[str]:
    """Returns the URL of each file that the script has written, and of each such checkpoint."""
    urls = [url_of(f"{parent}/{x}") for parent, _, names in os.walk(folder()) for x in names]
    return urls + [url[: -len(".index")] for url in urls if url.endswith(".index")]


def _without_spare_slashes(url: str) -> str:
    return url_of(os.path.normpath(local_path(url)))
