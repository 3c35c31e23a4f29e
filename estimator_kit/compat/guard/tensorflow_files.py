"""Sends `tf.io.gfile`, savers, and the readers and writers of records through the guard."""

from __future__ import annotations

import contextlib
import importlib
import os
from typing import Any, Iterator

from . import buckets, overlay
from .hooks import changes_argument, replaces
from .python_files import READS, WRITES

_FILE_IO = "python.lib.io.file_io"


def to_read(path: Any) -> Any:
    """Returns the path at which TensorFlow finds what the script sees at `path`."""
    name = _text(path)
    if buckets.is_url(name):
        return buckets.to_read(name)
    return overlay.to_read_in_library(name) if _is_local(name) else path


def as_shown(path: str) -> str:
    """Returns the absolute path or the URL by which the script knows what `to_read` has given."""
    return buckets.url_of(path) if path.startswith(buckets.folder()) else overlay.as_shown(path)


def to_write(path: Any, keeps_content: bool = True) -> Any:
    """Returns the path at which TensorFlow may write in place of `path`."""
    name = _text(path)
    if not buckets.is_url(name):
        return overlay.to_write(name, keeps_content) if _is_local(name) else path
    local = buckets.to_create(name)
    if keeps_content and buckets.to_read(name) == name and _is_a_file(name):
        _file_io().copy_v2.__wrapped__(name, local)
    return local


def to_overwrite(path: Any) -> Any:
    """Returns the path of a file that TensorFlow is about to write from its start."""
    return to_write(path, keeps_content=False)


def to_write_in(folder: Any) -> Any:
    """Returns the path of a folder in which TensorFlow is about to make files."""
    if _text(folder) and not _text(folder).startswith("ram://"):
        _file_io().recursive_create_dir_v2(folder)
    return to_write(folder)


def to_save_at(prefix: Any) -> Any:
    """Returns the prefix for a checkpoint or a cache, whose files start with it."""
    name = _text(prefix)
    if not _is_local(name):
        return to_overwrite(prefix)
    folder, start = os.path.split(name)
    # TensorFlow writes an index in place. It makes the other files anew, and renames them.
    with contextlib.suppress(OSError):
        for each in os.listdir(folder or "."):
            if each.startswith(start) and each.endswith(".index"):
                overlay.to_write(os.path.join(folder, each))
    own_folder = overlay.to_write(folder or ".")
    # A relative path leads there too, and the file `checkpoint` then names no scratch folder.
    return os.path.join(own_folder, start) if os.path.isabs(name) else name


def _text(path: Any) -> str:
    name = os.fsdecode(path) if isinstance(path, (str, bytes, os.PathLike)) else ""
    return name[len("file://") :] if name.startswith("file://") else name


def _is_local(name: str) -> bool:
    return bool(name) and not buckets.is_url(name) and not name.startswith("ram://")


def _is_a_file(path: str) -> bool:
    return _file_io().file_exists_v2(path) and not _file_io().is_directory_v2(path)


def _file_io() -> Any:
    return importlib.import_module(f"tensorflow.{_FILE_IO}")


@contextlib.contextmanager
def _named(file: Any, path: Any) -> Iterator[None]:
    given, file._FileIO__name = file._FileIO__name, path
    try:
        yield
    finally:
        file._FileIO__name = given


@replaces(f"{_FILE_IO}:FileIO._preread_check", READS)
def _open_to_read(real: Any, file: Any) -> None:
    if not file._read_buf:
        with _named(file, to_read(file._FileIO__name)):
            real(file)


@replaces(f"{_FILE_IO}:FileIO._prewrite_check", WRITES)
def _open_to_write(real: Any, file: Any) -> None:
    if not file._write_check_passed:
        real(file)  # For its error.
    if not file._writable_file:
        with _named(file, to_write(file._FileIO__name, keeps_content="a" in file.mode)):
            real(file)


@replaces(f"{_FILE_IO}:list_directory_v2", READS)
def _list(real: Any, path: Any) -> list[str]:
    name = _text(path)
    if not buckets.is_url(name):
        return real(to_read(path))
    local = buckets.local_path(name)
    if buckets.is_removed(name):
        return real(local)
    found = {x.rstrip("/"): x for x in real(name) if not buckets.is_removed(f"{name}/{x}")}
    own = real(local) if os.path.isdir(local) else []
    return sorted([*found.values(), *(each for each in own if each not in found)])


@replaces(f"{_FILE_IO}:get_matching_files_v2", READS)
def _glob(real: Any, pattern: Any) -> list[str]:
    if not isinstance(pattern, (str, bytes, os.PathLike)):
        return [path for each in pattern for path in _glob(real, each)]
    name = _text(pattern)
    if buckets.is_url(name):
        remote = {url for url in real(name) if not buckets.is_removed(url)}
        return sorted(remote.union(map(buckets.url_of, real(buckets.local_path(name)))))
    if name.startswith("/"):
        overlay.to_read(name)  # Brings any folder on the way into the view.
        return [overlay.as_shown(path) for path in real(overlay.root() + name)]
    return real(pattern)


@replaces(f"{_FILE_IO}:create_dir_v2,recursive_create_dir_v2", WRITES)
def _make_folder(real: Any, path: Any) -> None:
    real(to_write(path))


@replaces(f"{_FILE_IO}:copy_v2", WRITES)
def _copy(real: Any, src: Any, dst: Any, overwrite: bool = False) -> None:
    if _is_local(_text(dst)) and os.path.isdir(_text(dst)):
        to_write(os.path.join(_text(dst), os.path.basename(_text(src))))  # It copies into there.
    real(to_read(src), to_write(dst), overwrite)


@replaces(f"{_FILE_IO}:rename_v2", WRITES)
def _rename(real: Any, src: Any, dst: Any, overwrite: bool = False) -> None:
    source, target = _text(src), _text(dst)
    if _is_local(source) and _is_local(target):
        real(overlay.to_remove(source), overlay.to_create(target), overwrite)
    elif buckets.is_url(source) and buckets.is_url(target):
        _copy_tree(source, target, overwrite)
        _file_io().delete_recursively_v2(source)
    else:
        real(src, dst, overwrite)  # It is in memory, or refused as a move between file systems.


def _copy_tree(source: str, target: str, overwrite: bool) -> None:
    if not _file_io().is_directory_v2(source):
        _file_io().copy_v2(source, target, overwrite)
        return
    _file_io().recursive_create_dir_v2(target)
    for each in _file_io().list_directory_v2(source):
        _copy_tree(os.path.join(source, each), os.path.join(target, each), overwrite)


@replaces(f"{_FILE_IO}:delete_file_v2,delete_recursively_v2", WRITES)
def _delete(real: Any, path: Any) -> None:
    name = _text(path)
    if buckets.is_url(name):
        is_only_remote = buckets.to_read(name) == name and _file_io().file_exists_v2(name)
        buckets.mark_removed(name)
        if not is_only_remote:
            real(buckets.local_path(name))
    elif not _is_local(name):
        real(path)
    elif real.__name__ == "delete_recursively_v2" and os.path.isdir(name):
        overlay.remove_tree(name)  # TensorFlow would follow the stand-ins.
    else:
        real(overlay.to_remove(name))


@replaces("python.training.saver:Saver.save", WRITES)
def _save(real: Any, saver: Any, sess: Any, save_path: Any, *args: Any, **kwargs: Any) -> Any:
    location = to_save_at(save_path)
    saved = real(saver, sess, location, *args, **kwargs)
    return saved and os.fsdecode(save_path) + saved[len(location) :]


@replaces("python.summary.writer.event_file_writer:EventFileWriter.__init__", WRITES)
def _write_events(real: Any, writer: Any, logdir: Any, *args: Any, **kwargs: Any) -> None:
    real(writer, to_write_in(logdir), *args, **kwargs)
    writer._logdir = str(logdir)


changes_argument(f"{_FILE_IO}:file_exists_v2,is_directory_v2,stat_v2", READS, 0, to_read)
changes_argument("python.lib.io.tf_record:TFRecordWriter.__init__", WRITES, 1, to_overwrite)
changes_argument(
    "python.lib.io.tf_record:tf_record_iterator,tf_record_random_reader", READS, 0, to_read
)
changes_argument("python.training.saver:Saver.restore", READS, 2, to_read)
changes_argument("python.training.py_checkpoint_reader:NewCheckpointReader", READS, 0, to_read)
# TensorFlow 1.15 loads this module under either name.
changes_argument("python.pywrap_tensorflow:NewCheckpointReader", None, 0, to_read)
changes_argument("tensorflow_core.python.pywrap_tensorflow:NewCheckpointReader", None, 0, to_read)
changes_argument("python.saved_model.fingerprinting:read_fingerprint", READS, 0, to_read)
changes_argument(
    "python.saved_model.fingerprinting_utils:singleprint_from_saved_model,write_fingerprint",
    READS,
    0,
    to_read,
)
changes_argument("python.profiler.profiler_v2:start", WRITES, 0, to_write_in)
