"""Sends the paths that TensorFlow's ops read and write through the guard.

In a graph a path may be a tensor, whose value Python never sees. To read, an op puts the view's
root before an absolute path. A relative one needs nothing, as the process works in the view.
"""

from __future__ import annotations

import importlib
import re
import threading
from typing import Any, Callable

from . import buckets, overlay, tensorflow_files
from .hooks import changes_argument, replaces
from .python_files import READS, WRITES

_this_thread = threading.local()


def _module(name: str) -> Any:
    return importlib.import_module(f"tensorflow.python.{name}")


def _replaced(paths: Any, pattern: str, replacement: str) -> Any:
    return _module("ops.gen_string_ops").static_regex_replace(paths, pattern, replacement, False)


def _literally(text: str) -> str:
    return text.replace("\\", "\\\\")


def _is_building_a_saver() -> bool:
    return getattr(_this_thread, "builds_a_saver", False)


def _to_read(paths: Any) -> Any:
    if _is_building_a_saver():
        return paths
    paths = _replaced(paths, "^(file://)?/", f"{_literally(overlay.root())}/")
    if buckets.written():
        own = "|".join(map(re.escape, buckets.written()))
        paths = _replaced(paths, f"^({own})$", f"{_literally(buckets.folder())}/\\1")
        paths = _replaced(paths, f"^({re.escape(buckets.folder())}/[^/]+):/", "\\1")
    return paths


def _to_merge(prefixes: Any) -> Any:
    """Finds the parts of a checkpoint, which the script writes only once the graph runs."""
    if _is_building_a_saver():
        return prefixes
    folder = buckets.folder()
    prefixes = _replaced(_to_read(prefixes), r"^([\w.]+)://", f"{_literally(folder)}/\\1/")
    return _replaced(prefixes, f"^{re.escape(folder)}/ram/", "ram://")


def _to_write(locate: Callable[[Any], Any], may_be_fed: bool = False) -> Callable[[Any], Any]:
    """Returns a function that applies `locate` to a tensor: now if it is known, else as it runs.

    Args:
        may_be_fed: treats even a constant in a graph as unknown, as savers feed a path into one.
    """

    def change(path: Any) -> Any:
        if _is_building_a_saver():
            return path
        tensor = _module("framework.ops").convert_to_tensor(path)
        is_of_a_graph = tensor is path and not _module("eager.context").executing_eagerly()
        if not (may_be_fed and is_of_a_graph):
            known = _module("framework.tensor_util").constant_value(tensor)
            if known is not None:
                return locate(known if isinstance(known, bytes) else known.item())
        located = _module("ops.script_ops").py_func_common(locate, [tensor], tensor.dtype)
        located.set_shape(tensor.shape)
        return located

    return change


@replaces(
    "python.training.saver:BaseSaverBuilder._build_internal",
    "Leaves a Saver's ops as they are, for exports. Its `save` and `restore` redirect the path",
)
def _build_a_saver(real: Any, *args: Any, **kwargs: Any) -> Any:
    _this_thread.builds_a_saver = True
    try:
        return real(*args, **kwargs)
    finally:
        _this_thread.builds_a_saver = False


@replaces("python.ops.gen_io_ops:MatchingFiles,matching_files", READS)
def _glob(real: Any, pattern: Any, name: Any = None) -> Any:
    to_tensor = _module("framework.ops").convert_to_tensor
    known = None
    if buckets.written():  # Only then, as a tensor whose value was asked for can no longer be fed.
        known = _module("framework.tensor_util").constant_value(to_tensor(pattern))
    if known is not None:
        patterns = known if isinstance(known, bytes) else known.tolist()
        found = _module("lib.io.file_io").get_matching_files_v2(patterns)
        return to_tensor(sorted(found), "string", name)
    found = real(pattern=_to_read(pattern), name=name)
    return _replaced(found, f"^{re.escape(overlay.root())}", "")


_to_write_a_file = _to_write(tensorflow_files.to_write)
_to_write_in = _to_write(tensorflow_files.to_write_in)
_to_cache_at = _to_write(tensorflow_files.to_save_at)
_to_save_at = _to_write(tensorflow_files.to_save_at, may_be_fed=True)

# Each row has a module of `python.ops`, its functions, the path's position, and what it is for.
_OPS = [
    ("gen_checkpoint_ops", "generate_vocab_remapping,load_and_remap_matrix", 0, _to_read),
    ("gen_checkpoint_ops", "generate_vocab_remapping", 1, _to_read),
    ("gen_dataset_ops", "cache_dataset,cache_dataset_v2", 1, _to_cache_at),
    ("gen_dataset_ops", "fixed_length_record_dataset,fixed_length_record_dataset_v2", 0, _to_read),
    ("gen_dataset_ops", "text_line_dataset,tf_record_dataset,tf_record_dataset_v2", 0, _to_read),
    ("gen_experimental_dataset_ops", "csv_dataset,csv_dataset_v2,load_dataset", 0, _to_read),
    ("gen_experimental_dataset_ops", "dataset_to_tf_record", 1, _to_write_a_file),
    ("gen_experimental_dataset_ops", "save_dataset,save_dataset_v2", 1, _to_write_in),
    ("gen_experimental_dataset_ops", "snapshot_dataset,snapshot_dataset_v2", 1, _to_write_in),
    ("gen_io_ops", "read_file,restore,restore_slice,restore_v2", 0, _to_read),
    ("gen_io_ops", "merge_v2_checkpoints", 0, _to_merge),
    ("gen_io_ops", "merge_v2_checkpoints", 1, _to_save_at),
    ("gen_io_ops", "save,save_slices,save_v2", 0, _to_save_at),
    ("gen_io_ops", "write_file", 0, _to_write_a_file),
    ("gen_lookup_ops", "initialize_table_from_text_file_v2", 1, _to_read),
    ("gen_summary_ops", "create_summary_file_writer", 1, _to_write_in),
]
for _name, _functions, _position, _change in _OPS:
    _reason = READS if _change is _to_read else WRITES
    changes_argument(f"python.ops.{_name}:{_functions}", _reason, _position, _change)
changes_argument("python.ops.gen_data_flow_ops:record_input", READS, 0, tensorflow_files.to_read)


@replaces("python.ops.gen_logging_ops:print_v2", WRITES)
def _print(real: Any, text: Any, output_stream: str = "stderr", *args: Any, **kwargs: Any) -> Any:
    if output_stream.startswith("file://"):
        output_stream = f"file://{tensorflow_files.to_write(output_stream)}"
    return real(text, output_stream, *args, **kwargs)


@replaces("python.training.input:string_input_producer", READS)
def _queue_of_files(real: Any, string_tensor: Any, *args: Any, **kwargs: Any) -> Any:
    """Redirects the paths that go into a queue of files, so that its reader sees the view."""
    is_empty = isinstance(string_tensor, (list, tuple)) and not string_tensor
    return real(string_tensor if is_empty else _to_read(string_tensor), *args, **kwargs)
