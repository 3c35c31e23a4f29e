"""Gives a script its own view of the local files, and keeps its changes in a scratch folder.

The view is a real tree, which begins as one symbolic link to each entry of `/`. Such a link to a
real file or folder is a *stand-in*. Before the script changes a folder, that folder's stand-in is
*expanded* into a folder of stand-ins, and before it changes a file, the stand-in becomes a copy. To
delete or rename a stand-in then leaves the real file alone, however large it is.

As the tree is on disk, forked processes share it, and C++ can read through it. The script's own
symbolic links differ from stand-ins in their targets, which are relative or in the scratch folder.
"""

from __future__ import annotations

import contextlib
import errno
import fcntl
import hashlib
import os
import shutil
import stat
import uuid

# These stay the real functions when the guard replaces those in `os`.
from os import chmod, getcwd, listdir, lstat, mkdir, readlink, rename, symlink, unlink, utime
from typing import Iterator, NamedTuple, Sequence

_real_open = open
_MOST_LINKS = 40
_NO_FILES = ("/proc", "/sys", "/dev/fd")


class _Folders:
    scratch = ""
    """All that is in here is the guard's or the command's."""
    own = ""
    """This guard's part of it."""
    unguarded: Sequence[str] = ()


class _Place(NamedTuple):
    name: str
    """The absolute path as the script knows it, without symbolic links."""
    entry: str
    """Its entry in the view, if the folder around it is expanded."""
    content: str
    """The real file that the entry stands for, or else the entry."""


def create(scratch: str, own: str, unguarded: Sequence[str]) -> None:
    """Makes the view in `own`, which is in `scratch`. Changes within `unguarded` stay real."""
    _Folders.scratch, _Folders.own = os.path.realpath(scratch), os.path.realpath(own)
    _Folders.unguarded = (*_NO_FILES, *map(os.path.realpath, unguarded))
    for name in ("root", "removed", "trash"):
        os.makedirs(own_folder(name))
    _fill(root(), "/")


def own_folder(name: str) -> str:
    """Returns the path of a folder of the guard's own, in which nothing is redirected."""
    return f"{_Folders.own}/{name}"


def root() -> str:
    """Returns the folder that stands for `/` in the view."""
    return own_folder("root")


def as_shown(path: str) -> str:
    """Returns a path in the view as the script knows it."""
    if f"{path}/".startswith(f"{root()}/"):
        return path[len(root()) :] or "/"
    return path


def with_paths_as_shown(text: str, own: str | None = None) -> str:
    """Returns a message, such as TensorFlow's, with its paths as the script knows them."""
    own = own or _Folders.own
    return text.replace(f"{own}/root/", "/") if own else text


def to_read(path: str, follows_link: bool = True) -> str:
    """Returns the real path of what the script sees at `path`, for one system call."""
    return _find(path, follows_link, expands=False).content


def to_read_in_library(path: str) -> str:
    """Returns a path for a library to read, whether it asks the guard again or the system."""
    place = _find(path, follows_link=True, expands=False)
    return place.name if place.content == place.name else place.entry


def to_create(path: str) -> str:
    """Returns the path at which to make, or to replace, the entry `path`."""
    return _find(path, follows_link=False, expands=True).entry


def to_remove(path: str) -> str:
    """Returns the path of the entry `path`, which is about to be deleted or renamed."""
    place = _find(path, follows_link=False, expands=True)
    mark_removed(place.name)
    return place.entry


def to_write(path: str, keeps_content: bool = True, follows_link: bool = True) -> str:
    """Returns the path of the script's own copy of a file or folder, which need not exist yet."""
    place = _find(path, follows_link, expands=True)
    if place.content == place.entry or not stat.S_ISREG(_mode(place.content)):
        return place.content  # A device, a pipe or a socket is no file to protect.
    with _locked():
        if _original(place.entry):
            copy = _new_name()
            with _real_open(copy, "wb") as target:
                if keeps_content:
                    with _real_open(place.content, "rb") as source:
                        shutil.copyfileobj(source, target)
            _copy_details(place.content, copy)
            rename(copy, place.entry)
    return place.entry


def to_link_to(target: str) -> str:
    """Returns the target that a symbolic link must have in the view."""
    if target.startswith("/") and not _is_in_scratch(target):
        return root() + target
    return target


def remove_tree(path: str) -> None:
    """Takes a folder out of the view in one step."""
    rename(to_remove(path), _new_name())


def is_untouched_folder(path: str) -> bool:
    """Returns whether the script has changed nothing in a folder, and the system finds it too."""
    location = to_read(path)
    try:
        is_same = os.path.samestat(lstat(f"{path}/."), lstat(location))
    except OSError:
        return False
    return is_same and not _is_in_scratch(location)


def mark_removed(name: str) -> None:
    """Notes that the real files at and below an absolute path or a URL are out of the view."""
    _real_open(_marker(name), "wb").close()


def is_removed(name: str) -> bool:
    """Returns whether `mark_removed` was called for this name or for a folder above it."""
    while name:
        if _mode(_marker(name)):
            return True
        name = name.rpartition("/")[0]
    return False


def _find(path: str, follows_link: bool, expands: bool) -> _Place:
    """Resolves a path as the kernel would, if the view were the file system."""
    if not path:
        return _Place("", "", "")
    whole = path if path.startswith("/") else f"{getcwd()}/{path}"
    pending = as_shown(whole).split("/")[::-1]
    trail, links = [_Place("", root(), root())], 0
    while pending:
        part = pending.pop()
        if part == ".." and len(trail) > 1:
            trail.pop()
        if part in ("", ".", ".."):
            continue
        place = _child(trail[-1], part)
        mode = _mode(place.content)
        if place.name == root():
            del trail[1:]
        elif place.name in _Folders.unguarded:
            real = "/".join([place.name, *reversed(pending)])
            return _Place(real, real, real)
        elif stat.S_ISLNK(mode) and (pending or follows_link):
            links += 1
            if links > _MOST_LINKS:
                raise OSError(errno.ELOOP, os.strerror(errno.ELOOP), path)
            target = as_shown(readlink(place.content))
            pending += target.split("/")[::-1]
            if target.startswith("/"):
                del trail[1:]
        elif stat.S_ISDIR(mode):
            trail.append(_expanded(place) if expands else place)
        else:  # If more follows, the system call will say what is wrong with it.
            return _Place(*("/".join([each, *reversed(pending)]) for each in place))
    return trail[-1]


def _child(folder: _Place, part: str) -> _Place:
    name, entry = f"{folder.name}/{part}", f"{folder.entry}/{part}"
    if name == _Folders.scratch:
        return _Place(name, name, name)
    if folder.content != folder.entry:
        return _Place(name, entry, f"{folder.content}/{part}")
    # It may have come later, or been missing from the listing, as an automounted folder is.
    if not _mode(entry) and _mode(name) and not _is_in_scratch(name):
        with _locked(), contextlib.suppress(FileExistsError):
            if not is_removed(name):
                _add(entry, name)
    return _Place(name, entry, _original(entry) or entry)


def _expanded(folder: _Place) -> _Place:
    if folder.content != folder.entry:
        with _locked():
            if _original(folder.entry):
                copy = _new_name()
                mkdir(copy)
                _fill(copy, folder.content)
                _copy_details(folder.content, copy, at_least=stat.S_IRWXU)
                unlink(folder.entry)
                rename(copy, folder.entry)
    return folder._replace(content=folder.entry)


def _fill(copy: str, real_folder: str) -> None:
    with contextlib.suppress(PermissionError):  # `_child` adds the entries that are asked for.
        for part in listdir(real_folder):
            _add(f"{copy}/{part}", os.path.join(real_folder, part))


def _add(entry: str, real: str) -> None:
    is_link = stat.S_ISLNK(_mode(real))
    symlink(to_link_to(readlink(real)) if is_link else real, entry)


def _original(entry: str) -> str | None:
    """Returns the real file that an entry stands for, or None if it is no stand-in."""
    try:
        target = readlink(entry)
    except (OSError, ValueError):
        return None
    return target if target.startswith("/") and not _is_in_scratch(target) else None


def _copy_details(real: str, copy: str, at_least: int = 0) -> None:
    details = lstat(real)
    if hasattr(details, "st_mtime_ns"):
        utime(copy, ns=(details.st_atime_ns, details.st_mtime_ns))
    else:  # Python 2.7
        utime(copy, (details.st_atime, details.st_mtime))
    chmod(copy, stat.S_IMODE(details.st_mode) | at_least)


def _mode(path: str) -> int:
    """Returns the type and permissions of an entry, or 0 if there is none."""
    try:
        return lstat(path).st_mode
    except (OSError, ValueError):
        return 0


def _is_in_scratch(path: str) -> bool:
    return f"{path}/".startswith(f"{_Folders.scratch}/")


def _marker(name: str) -> str:
    return f"{own_folder('removed')}/{hashlib.sha256(os.fsencode(name)).hexdigest()}"


def _new_name() -> str:
    return f"{own_folder('trash')}/{uuid.uuid4().hex}"


@contextlib.contextmanager
def _locked() -> Iterator[None]:
    """Keeps other threads and forked processes from replacing a stand-in at the same time."""
    with _real_open(own_folder("lock"), "wb") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        try:
            yield
        finally:
            fcntl.flock(file, fcntl.LOCK_UN)  # A process that forked meanwhile has the file open.
