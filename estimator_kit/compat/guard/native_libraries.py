"""Sends the paths of the usual libraries that open files from C through the overlay."""

from __future__ import annotations

import os
import sys
from typing import Any, Callable

from . import buckets, overlay
from .hooks import changes_argument, replaces
from .python_files import READS, WRITES


def _if_a_path(locate: Callable[[str], str]) -> Callable[[Any], Any]:
    """Returns a function that applies `locate` to a local path, not to an open file or a URL."""

    def change(given: Any) -> Any:
        if not isinstance(given, (str, bytes, os.PathLike)) or buckets.is_url(os.fsdecode(given)):
            return given
        return locate(os.fsdecode(given))

    return change


_to_read = _if_a_path(overlay.to_read_in_library)
_to_change = _if_a_path(overlay.to_write)
_to_overwrite = _if_a_path(lambda path: overlay.to_write(path, keeps_content=False))


@replaces("h5py:File.__init__", WRITES)
def _open_hdf5(real: Any, file: Any, name: Any, *args: Any, **kwargs: Any) -> None:
    # Without a mode, h5py 2 opens a file to write if it can.
    default = "a" if sys.modules["h5py"].__version__.startswith("2.") else "r"
    mode = args[0] if args else kwargs.get("mode", default)
    locate = {"r": _to_read, "w": _to_overwrite}.get(mode, _to_change)
    real(file, locate(name), *args, **kwargs)


@replaces("sqlite3.dbapi2:connect", WRITES)
def _open_database(real: Any, database: Any, *args: Any, **kwargs: Any) -> Any:
    is_a_path = database != ":memory:" and not kwargs.get("uri")
    return real(_to_change(database) if is_a_path else database, *args, **kwargs)


@replaces("pyarrow:OSFile", WRITES)
def _open_for_arrow(real: Any, path: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
    locate = {"r": _to_read, "w": _to_overwrite}.get(mode[0], _to_change)
    return real(locate(path), mode, *args, **kwargs)


changes_argument("pyarrow.parquet.core:ParquetWriter.__init__", WRITES, 1, _to_overwrite)
changes_argument("pyarrow.parquet.core:ParquetFile.__init__", READS, 1, _to_read)
changes_argument("pyarrow.parquet.core:read_table", READS, 0, _to_read)
changes_argument("pyarrow.feather:write_feather", WRITES, 1, _to_overwrite)
changes_argument("pyarrow.feather:read_table", READS, 0, _to_read)
changes_argument("pyarrow.csv:write_csv", WRITES, 1, _to_overwrite)
changes_argument("pyarrow.csv:open_csv,read_csv", READS, 0, _to_read)
changes_argument("safetensors.numpy:save_file", WRITES, 1, _to_overwrite)
changes_argument("safetensors.numpy:load_file", READS, 0, _to_read)
changes_argument("h5py:is_hdf5", READS, 0, _to_read)
changes_argument("cv2:imread", READS, 0, _to_read)
changes_argument("cv2:imwrite", WRITES, 0, _to_overwrite)
