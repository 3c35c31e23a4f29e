"""Refuses the files of a Delta, Iceberg or Hudi table. Only its log says which are current."""

import contextlib
import os
from collections.abc import Iterable, Iterator

from estimator_kit.contract.errors import UsageError
from estimator_kit.filesystem.locations import local_path
from input_fns.reading import files

_LOGS = {"_delta_log": "a Delta table", ".hoodie": "a Hudi table"}
_MOST_ON_A_BUCKET = 16


def refuse(folders: Iterable[str]) -> None:
    """Raises UsageError if one of the folders is such a table, or lies within one.

    On a bucket, where each look is a request, it takes a sample of the folders.
    """
    chosen = sorted(set(folders))
    if chosen and local_path(chosen[0]) is None:
        chosen = chosen[:: -(-len(chosen) // _MOST_ON_A_BUCKET)]
    for root in dict.fromkeys(root for folder in chosen for root in _with_parents(folder)):
        if kind := _kind_of_table(root):
            raise UsageError(
                f"{root} is {kind}, whose files may hold rows that were deleted or replaced. "
                "Save the table as plain Parquet, in a folder outside it."
            )


def _with_parents(folder: str) -> Iterator[str]:
    local = local_path(folder or ".")
    folder = os.path.realpath(local) if local else folder.rstrip("/")
    while os.path.basename(folder) and not folder.endswith(":"):
        yield folder
        folder = os.path.dirname(folder)


def _kind_of_table(root: str) -> str | None:
    with contextlib.suppress(UsageError):  # One may read a folder, and not those above it.
        for log, kind in _LOGS.items():
            if files.is_folder(os.path.join(root, log)):
                return kind
        metadata = os.path.join(root, "metadata")
        # Other data sets have `metadata` too, but not with these names beside lists of manifests.
        names = files.names_in(metadata) if files.is_folder(metadata) else []
        if any(".metadata.json" in x for x in names) and any(x.endswith(".avro") for x in names):
            return "an Iceberg table"
    return None
