"""Reads `.npy` and `.npz` files. Nothing in them is ever unpickled."""

import dataclasses
import functools
import io
import os
import re
import tempfile
import zipfile
from collections.abc import Callable
from typing import IO, Any

import numpy as np

from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.keys import INPUTS_KEY, WEIGHT_KEY
from estimator_kit.contract.lists import split_commas
from estimator_kit.filesystem.locations import local_path
from estimator_kit.process import memory
from input_fns.base import selection, stores
from input_fns.base.data_source import LABELS
from input_fns.base.fitted_state import FittedState
from input_fns.base.formats import Format
from input_fns.base.settings import NAMING, Settings
from input_fns.base.stores import Array
from input_fns.reading import files
from input_fns.sources import arrays

_MAX_BYTES_IN_MEMORY = 1 << 26
_CHUNK_BYTES = 1 << 24
_LABEL_WORDS = {"x": "y", "X": "y", "images": "labels", "features": "labels", "data": "labels"}
_USUAL_WEIGHTS = ("weights", "sample_weight", "sample_weights")
_TRAINING = ("train", "training")
_EVALUATION = ("val", "valid", "validation", "eval", "dev", "test")


def _open_npy(
    paths: list[str], name: str, settings: Settings, like: FittedState | None
) -> arrays.ArraySource:
    """Opens the files of the features, the labels and the weights, in that order."""
    if len(paths) > len(split_commas(name)):
        paths = _features_and_labels(paths, name)
    if len(paths) > 3:
        raise UsageError(
            f"{paths[0]} comes with {len(paths) - 1} more .npy files. Give one of features, then "
            "optionally one of labels and one of weights, or join the parts first."
        )
    if len(paths) == 1:
        paths = paths + _labels_beside(paths[0])
    columns = dict(zip((INPUTS_KEY, LABELS, WEIGHT_KEY), map(_read_npy, paths), strict=False))
    if len(paths) > 1 and len(columns[INPUTS_KEY]) != len(columns[LABELS]):
        raise UsageError(
            f"{paths[0]} has {len(columns[INPUTS_KEY]):,} examples, but {paths[1]} has "
            f"{len(columns[LABELS]):,} labels. Give features.npy,labels.npy."
        )
    labels_path = paths[1] if len(paths) > 1 else None
    return arrays.ArraySource(_with_whole_labels(columns), paths[0], settings, like, labels_path)


def _open_npz(
    paths: list[str], name: str, settings: Settings, like: FittedState | None
) -> arrays.ArraySource:
    path = paths[0]
    if len(paths) > 1:
        raise UsageError(f"{path} comes with other files. Give one .npz file.")
    with files.opened(path) as stream:
        try:
            archive = zipfile.ZipFile(stream)
            members = {name[:-4]: name for name in archive.namelist() if name.endswith(".npy")}
            if not members:
                raise UsageError(f"{path} is a zip file with no arrays in it. Unpack it first.")
            members = _of_split(members, settings.split, path)
            columns = {
                key: _read(archive.open(members[name]), f"{name!r} in {path}")
                for key, name in _chosen(list(members), settings, like, path).items()
            }
        except (zipfile.BadZipFile, NotImplementedError, RuntimeError) as error:
            raise UsageError(f"{path} is damaged ({error}). Fetch it again.") from None
    return arrays.ArraySource(_with_whole_labels(columns), path, settings, like)


def _features_and_labels(paths: list[str], name: str) -> list[str]:
    """Gives roles to what a pattern or a folder holds, where the order means nothing."""
    if len(paths) == 2:
        for path in paths:
            pair = [path, *_labels_beside(path)]
            if sorted(pair) == sorted(paths):
                return pair
    raise UsageError(
        f"{name} has {len(paths)} .npy files, and their names do not tell which is what. "
        "Give features.npy,labels.npy, after joining any parts."
    )


def _labels_beside(path: str) -> list[str]:
    """Returns the file of labels that goes with one of features by its name, or nothing."""
    folder, name = os.path.split(path)
    for word, other in (*_LABEL_WORDS.items(), ("X", "Y")):
        sibling = re.sub(rf"(?<![A-Za-z]){word}(?![A-Za-z])", other, name, count=1)
        if sibling != name and files.is_file(os.path.join(folder, sibling)):
            return [os.path.join(folder, sibling)]
    return []


def _of_split(members: dict[str, str], split: str | None, path: str) -> dict[str, str]:
    """Keeps `x_train` and `y_train` as `x` and `y`, where an archive holds several splits."""
    splits: dict[str, dict[str, str]] = {}
    for key, member in members.items():
        words = re.split("[_/-]", key)
        for word in words:
            if word.lower() in _TRAINING + _EVALUATION and len(words) > 1:
                rest = "_".join(each for each in words if each != word)
                splits.setdefault(word.lower(), {})[rest] = member
    # One `is_train` among other arrays makes no split.
    are_all_in_splits = sum(map(len, splits.values())) >= len(members)
    full_splits = [each for each in splits.values() if len(each) > 1]
    if not are_all_in_splits and len(full_splits) < 2:
        return members
    if len(splits) == 1:
        return next(iter(splits.values()))
    for name in {"train": _TRAINING, "eval": _EVALUATION}.get(split or "", (split,)):
        if name in splits:
            return splits[name]
    raise UsageError(f"{path} has the splits {', '.join(splits)}. Choose one with `split`.")


def _chosen(
    names: list[str], settings: Settings, like: FittedState | None, path: str
) -> dict[str, str]:
    """Returns the archive's name for each of the pipeline's columns."""
    if settings.weight_column is None:
        weights = next((name for name in _USUAL_WEIGHTS if name in names), None)
        settings = dataclasses.replace(settings, weight_column=weights)
    if like:
        settings = selection.without_absent_roles(settings, names)
    positional = ("arr_1",) if sorted(names) == ["arr_0", "arr_1"] else ()
    chosen = selection.select(names, settings, path, selection.USUAL_LABELS + positional)
    return chosen.by_key(path, lone_is_inputs=not settings.feature_columns)


def _with_whole_labels(columns: dict[str, Array]) -> dict[str, Array]:
    """Casts labels to int32 if they are all whole.

    Labels are often saved as floats, and nobody can cast them on the command line.
    """
    labels = columns.get(LABELS)
    if labels is not None and labels.dtype.kind == "f":
        with np.errstate(invalid="ignore"):
            whole = labels.astype(np.int32)
        if np.array_equal(whole, labels):
            return columns | {LABELS: whole}
    return columns


def _read_npy(path: str) -> Array:
    with files.unpacked(path) as stream:
        is_gzip = files.is_gzip(files.start_of(path, 3))
        return _read(stream, path, None if is_gzip else local_path(path))


def _read(stream: IO[bytes], name: str, local_file: str | None = None) -> Array:
    """Loads a small array, and maps a large one from a file so that it need not fit in memory."""
    start = stream.read(_MAX_BYTES_IN_MEMORY + 1)
    if len(start) <= _MAX_BYTES_IN_MEMORY:
        return _load(np.lib.format.read_array, io.BytesIO(start), name)
    mapped = functools.partial(np.lib.format.open_memmap, mode="r")
    if local_file:
        return _load(mapped, local_file, name)
    with tempfile.NamedTemporaryFile() as copy:  # The map outlives the file's name.
        while start:
            stores.write_scratch(copy, start)
            start = stream.read(_CHUNK_BYTES)
        return _load(mapped, copy.name, name)


def _load(load: Callable[[Any], Array], file: Any, name: str) -> Array:
    try:
        array = load(file)
    except Exception as error:  # NumPy lets the errors of Python's own parser through.
        if memory.is_shortage(error):
            raise
        if re.search("allow_pickle|Python objects", str(error)):
            raise UsageError(
                f"{name} holds pickled Python objects, and unpickling can run any code. "
                "Save arrays of numbers, each with rows of one length."
            ) from None
        raise UsageError(
            f"{name} is cut short, damaged or not a NumPy array ({error}). Fetch it again."
        ) from None
    if not array.ndim:
        raise UsageError(f"{name} is a single value. Give arrays with one row per example.")
    return array


NPY = Format(_open_npy, ("image_size",), r"\.npy$", re.compile(rb"\x93NUMPY").match)
NPZ = Format(_open_npz, (*NAMING, "image_size"), r"\.npz$", re.compile(rb"PK\x03\x04").match)
