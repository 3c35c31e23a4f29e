"""Sends Python's own file functions through the overlay.

pathlib, shutil, pickle, NumPy, pandas, Pillow and the archives' modules all end in these.
"""

from __future__ import annotations

import contextlib
import functools
import os
import stat
from typing import Any, Callable, Iterator

from . import overlay
from .hooks import IS_PYTHON_2, replaces

READS = "Shows the script its own changes"
WRITES = "Keeps the script's changes in a scratch folder"
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC

_opened: dict[int, str] = {}
"""The path of each descriptor, which later calls may give as `dir_fd`."""
_enter_descriptor = functools.partial(os.fchdir)  # The real function, which no hook finds in there.


def note_descriptor(descriptor: int, path: Any) -> None:
    """Notes the path at which a descriptor has just been opened."""
    _opened[descriptor] = os.path.join(os.getcwd(), os.fsdecode(path))


def _whole(path: Any, dir_fd: int | None = None) -> str:
    name = os.fsdecode(path)
    return name if dir_fd is None else os.path.join(_opened[dir_fd], name)


@contextlib.contextmanager
def errors_naming(path: Any, second_path: Any = None) -> Iterator[None]:
    """Has an error within the block name the paths as the script gave them."""
    try:
        yield
    except OSError as error:
        error.filename = os.fspath(path)
        if second_path is not None:
            error.filename2 = os.fspath(second_path)
        raise


def _redirect(names: str, reason: str, locate: Callable[[str, bool], str]) -> None:
    """Declares functions of one path. `locate` also gets whether the call follows a link."""

    @replaces(f"os:{names}", reason)
    def call(real: Any, path: Any, *args: Any, dir_fd: int | None = None, **kwargs: Any) -> Any:
        if isinstance(path, int) and locate is _own_copy and _is_as_opened(path):
            path = _opened[path]  # A descriptor that only reads leads to the real file.
        if isinstance(path, int):
            return real(path, *args, **kwargs)
        follows_link = kwargs.get("follow_symlinks", real.__name__ not in ("lstat", "lchown"))
        with errors_naming(path):
            return real(locate(_whole(path, dir_fd), follows_link), *args, **kwargs)


def _is_as_opened(descriptor: int) -> bool:
    """Returns whether the path at which a descriptor was opened still leads to its file."""
    try:
        return os.path.samestat(os.fstat(descriptor), os.stat(_opened[descriptor]))
    except (KeyError, OSError):
        return False


def _own_copy(path: str, follows_link: bool) -> str:
    return overlay.to_write(path, follows_link=follows_link)


_redirect("access,lstat,stat,statvfs", READS, overlay.to_read)
_redirect("chmod,chown,lchown,truncate,utime", WRITES, _own_copy)
_redirect("mkdir,mkfifo,mknod", WRITES, lambda path, _: overlay.to_create(path))
_redirect("remove,rmdir,unlink", WRITES, lambda path, _: overlay.to_remove(path))
if hasattr(os, "getxattr"):
    _redirect("getxattr,listxattr", READS, overlay.to_read)
    _redirect("removexattr,setxattr", WRITES, _own_copy)


@replaces("os:fchmod,fchown", WRITES)
def _change_by_descriptor(real: Any, descriptor: int, *args: Any) -> None:
    if _is_as_opened(descriptor):
        by_path = getattr(os, real.__name__[len("f") :])
        by_path(_opened[descriptor], *args)
    else:
        real(descriptor, *args)


@replaces("os:open", WRITES)
def _open_descriptor(
    real: Any, path: Any, flags: int, mode: int = 0o777, *, dir_fd: int | None = None
) -> int:
    name = _whole(path, dir_fd)
    follows_link = not flags & os.O_NOFOLLOW
    with errors_naming(path):
        if flags & os.O_CREAT and flags & os.O_EXCL:
            location = overlay.to_create(name)
        elif flags & _WRITING:
            location = overlay.to_write(name, not flags & os.O_TRUNC, follows_link)
        else:
            location = overlay.to_read(name, follows_link)
        descriptor = real(location, flags, mode)
    note_descriptor(descriptor, name)
    return descriptor


def _open(real: Any, file: Any, *args: Any, **kwargs: Any) -> Any:
    """Opens through `os.open`, so that the file object keeps the name that it was given."""
    if kwargs.get("opener") is None:
        kwargs["opener"] = functools.partial(os.open, mode=0o666)
    return real(file, *args, **kwargs)


if not IS_PYTHON_2:
    replaces("io:FileIO,open", WRITES)(_open)


@replaces("importlib.machinery:SourceFileLoader.get_data", READS)
def _read_module(real: Any, loader: Any, path: str) -> bytes:
    return real(loader, overlay.to_read(path))


@replaces("os:link,rename,replace", WRITES)
def _link_or_rename(
    real: Any,
    src: Any,
    dst: Any,
    *,
    src_dir_fd: int | None = None,
    dst_dir_fd: int | None = None,
    **kwargs: Any,
) -> None:
    locate = overlay.to_write if real.__name__ == "link" else overlay.to_remove
    with errors_naming(src, dst):
        real(locate(_whole(src, src_dir_fd)), overlay.to_create(_whole(dst, dst_dir_fd)), **kwargs)


@replaces("os:symlink", WRITES)
def _make_link(
    real: Any, src: Any, dst: Any, target_is_directory: bool = False, *, dir_fd: int | None = None
) -> None:
    with errors_naming(src, dst):
        real(overlay.to_link_to(_whole(src)), overlay.to_create(_whole(dst, dir_fd)))


@replaces("os:readlink", READS)
def _read_link(real: Any, path: Any, *, dir_fd: int | None = None) -> Any:
    with errors_naming(path):
        target = real(overlay.to_read(_whole(path, dir_fd), follows_link=False))
    return _like(path, overlay.as_shown(target))


@replaces("shutil:rmtree", "Deletes a folder from the script's view in one step")
def _remove_tree(real: Any, path: Any, *args: Any, **kwargs: Any) -> None:
    name = _whole(path, kwargs.get("dir_fd"))
    if os.path.isdir(name) and not os.path.islink(name.rstrip("/")):
        overlay.remove_tree(name)
    else:
        real(path, *args, **kwargs)  # For its error.


@replaces("os:chdir,fchdir", "Works in the view, so that C++ finds relative paths there too")
def _change_folder(_real: Any, path: Any) -> None:
    name = _opened[path] if isinstance(path, int) else _whole(path)
    with errors_naming(name):
        descriptor = os.open(overlay.to_create(f"{name}/."), os.O_RDONLY)
    try:
        _enter_descriptor(descriptor)
    finally:
        os.close(descriptor)


@replaces("os:getcwd,getcwdb", READS)
def _working_folder(real: Any) -> Any:
    return _like(real(), overlay.as_shown(os.fsdecode(real())))


@replaces("os:listdir", READS)
def _list(real: Any, path: Any = None) -> Any:
    if isinstance(path, int):
        return _list(real, _opened[path])
    path = "." if path is None else path
    with errors_naming(path):
        return real(_like(path, overlay.to_read(_whole(path))))


@replaces("os:scandir", READS)
def _scan(real: Any, path: Any = None) -> Any:
    if isinstance(path, int):
        return _Listing([_Entry("", x, _whole(x, path)) for x in os.listdir(path)])
    path = "." if path is None else os.fspath(path)
    if overlay.is_untouched_folder(_whole(path)):
        return real(path)
    folder = os.path.join(os.getcwd(), _whole(path))
    return _Listing([_Entry(path, x, os.path.join(folder, _whole(x))) for x in os.listdir(path)])


@replaces("tempfile:_sanitize_params", "Gives temporary files real paths, which any library finds")
def _temporary_names(real: Any, prefix: Any, suffix: Any, folder: Any) -> Any:
    location = overlay.own_folder("tmp") if folder is None else overlay.to_write(_whole(folder))
    prefix, suffix, folder, kind = real(prefix, suffix, folder)
    return prefix, suffix, _like(folder, location), kind


def _like(path: Any, text: str) -> Any:
    """Returns `text` as bytes if `path` is bytes."""
    return os.fsencode(text) if isinstance(os.fspath(path), bytes) else text


class _Entry:
    """Stands for an `os.DirEntry`, which would take a stand-in for a symbolic link."""

    def __init__(self, folder: Any, name: Any, whole: str) -> None:
        self.name, self.path, self._whole = name, os.path.join(folder, name), whole

    def __fspath__(self) -> Any:
        return self.path

    def stat(self, *, follow_symlinks: bool = True) -> os.stat_result:
        return os.stat(self._whole, follow_symlinks=follow_symlinks)

    def inode(self) -> int:
        return os.lstat(self._whole).st_ino

    def is_symlink(self) -> bool:
        return os.path.islink(self._whole)

    def is_junction(self) -> bool:
        return False

    def is_dir(self, *, follow_symlinks: bool = True) -> bool:
        return stat.S_ISDIR(self._mode(follow_symlinks))

    def is_file(self, *, follow_symlinks: bool = True) -> bool:
        return stat.S_ISREG(self._mode(follow_symlinks))

    def _mode(self, follows_link: bool) -> int:
        try:
            with errors_naming(self.path):
                return self.stat(follow_symlinks=follows_link).st_mode
        except FileNotFoundError:
            return 0


class _Listing:
    """Stands for the iterator that `os.scandir` returns."""

    def __init__(self, entries: list[_Entry]) -> None:
        self._entries = iter(entries)

    def __iter__(self) -> _Listing:
        return self

    def __next__(self) -> _Entry:
        return next(self._entries)

    def __enter__(self) -> _Listing:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._entries = iter(())
