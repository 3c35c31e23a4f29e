"""Finds checkpoints, and tells whole ones from damaged ones. Writes nothing."""

import contextlib
import functools
import logging
import math
import os
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import tensorflow as tf

from estimator_kit.contract.errors import UsageError
from estimator_kit.filesystem import files
from estimator_kit.filesystem.locations import is_on_this_machine, without_wildcards
from estimator_kit.process import memory
from estimator_kit.storage import downloads

_logger = logging.getLogger(__name__)

INDEX_FILE = "checkpoint"
BASENAME = "model.ckpt"

_FILE = re.compile(r"(.+)\.(?:index|meta|data-\d+-of-\d+)")
_UNREADABLE = (tf.errors.OpError, IndexError, ValueError)
_STEP = re.compile(r"-(\d+)$")


class Checkpoint(NamedTuple):
    """A checkpoint's global step, and the prefix of its files."""

    step: int
    path: str


class Survey(NamedTuple):
    """What `survey` has found in a folder."""

    newest: Checkpoint | None
    """The newest one that is whole."""
    damaged: list[str]
    listed: list[str]
    """What the index file lists, oldest first."""


def reader(path: str) -> Any:
    """Opens a checkpoint for reading, from its local copy if one is kept."""
    # Not `load_checkpoint`, which on ram:// takes a checkpoint's prefix for a folder.
    return tf.compat.v1.train.NewCheckpointReader(_loadable(downloads.copy_or_original(path)))


def _loadable(path: str) -> str:
    folder, name = os.path.split(path)
    return os.path.join(without_wildcards(folder), name)


def step_in_name(path: str) -> int | None:
    """Returns the number at the end of a prefix, such as 100 for `model.ckpt-100`."""
    found = _STEP.search(path)
    return int(found[1]) if found else None


def prefix_of(path: str) -> str:
    """Returns a checkpoint's prefix, given that or one of its files."""
    return _prefix(path) or path


def files_of(path: str) -> list[str]:
    """Returns the index, data and meta files that exist for a prefix."""
    folder, name = os.path.split(path)
    return [os.path.join(folder, x) for x in files.names_in(folder) if _prefix(x) == name]


def has_graph(path: str) -> bool:
    """Returns whether the `.meta` file exists. It is written last."""
    return tf.io.gfile.exists(f"{path}.meta")


def on_disk(folder: str) -> dict[int, str]:
    """Returns the numbered checkpoints by step, whole or not."""
    names = {_prefix(name) for name in files.names_in(folder) if not name.endswith(".meta")}
    # Ours come last, and so win a step that another name has too.
    ordered = sorted(filter(None, names), key=lambda name: (name.startswith(BASENAME), name))
    steps = {step_in_name(name): os.path.join(folder, name) for name in ordered}
    return {step: steps[step] for step in sorted(each for each in steps if each is not None)}


def paths_in_index(folder: str) -> list[str]:
    """Returns what the index file lists, with the current one last."""
    try:
        state = tf.train.get_checkpoint_state(folder)
    except ValueError:  # It is empty, or not text.
        return []
    if not state:
        return []
    present = set(map(_prefix, files.names_in(folder)))

    def here(path: str) -> str:
        """Moves a path into this folder if it is there.

        An index with absolute paths still names the old folder after a move or a copy.
        """
        name = os.path.basename(path)
        return os.path.join(folder, name) if name in present else path

    current = here(state.model_checkpoint_path)
    earlier = dict.fromkeys(map(here, state.all_model_checkpoint_paths))
    return [*(path for path in earlier if path != current), current]


def verify(path: str) -> Checkpoint | None:
    """Returns the checkpoint at a prefix, or None if it is damaged.

    It reads every tensor, as only that checks the sums.
    """
    with _damage_suppressed():
        if is_on_this_machine(path):
            return _read_through(path)
        stats = {x: tf.io.gfile.stat(x) for x in files_of(path) if not x.endswith(".meta")}
        return _read_once(path, tuple((k, x.length, x.mtime_nsec) for k, x in stats.items()))
    # The reader drops an error's code. A bucket that is away or a forbidden file is no damage.
    for each in files_of(path):
        with contextlib.suppress(tf.errors.NotFoundError), tf.io.gfile.GFile(each, "rb") as file:
            file.read(1)
    with _damage_suppressed():
        return _read_through(path)
    return None


def survey(folder: str) -> Survey:
    """Finds the newest whole checkpoint, and the damaged ones that are newer.

    It goes by the index file. If that fails, it warns and goes by the files themselves.
    """
    index = paths_in_index(folder)
    damaged: list[str] = []
    for path in _candidates(folder, index):
        if newest := verify(path):
            if damaged or index[-1:] != [path]:
                _logger.warning("%s Falling back to %s.", _problem(folder, index, damaged), path)
            return Survey(newest, damaged, index)
        if files_of(path):
            damaged.append(path)
    # Otherwise a kill cut the very first save short, and nothing was lost.
    if damaged and (index or len(damaged) > 1 or has_graph(damaged[0])):
        raise UsageError(
            f"Every checkpoint in {folder} is damaged, the newest being {damaged[0]}. "
            "Restore one, or give a new --model-dir."
        )
    if index:
        _logger.warning("%s There is no other.", _problem(folder, index, damaged))
    return Survey(None, damaged, index)


def from_path(place: str, role: str) -> Checkpoint:
    """Returns the checkpoint that a prefix, one of its files, a run or a SavedModel holds.

    `role` is the flag that an error names.
    """
    place = os.path.expanduser(place)
    in_export = os.path.join(place, "variables", "variables")
    if tf.io.gfile.exists(f"{in_export}.index"):
        place = in_export
    elif not tf.io.gfile.exists(f"{place}.index") and tf.io.gfile.isdir(place):
        if newest := survey(place).newest:
            return newest
        raise UsageError(f"{role}: there is no checkpoint in {place}. Train a model there first.")
    path = prefix_of(place)
    if found := verify(path):
        return found
    if tf.io.gfile.exists(place) or files_of(path):
        raise UsageError(f"{role}: {place} is damaged, or no TensorFlow checkpoint.")
    raise UsageError(f"{role}: there is no checkpoint {place}. Check the path.")


@contextlib.contextmanager
def _damage_suppressed() -> Iterator[None]:
    try:
        yield
    except memory.Shortage:
        raise
    except _UNREADABLE:
        pass


@functools.lru_cache
def _read_once(path: str, stats: tuple[tuple[str, int, int], ...]) -> Checkpoint:
    """Verifies a checkpoint in a bucket. `stats` make the cache miss if a file has changed."""
    with downloads.copy_of(path, [name for name, _, _ in stats]) as copy:
        return _read_through(copy)._replace(path=path)


def _read_through(path: str) -> Checkpoint:
    opened = reader(path)
    dtypes, step = opened.get_variable_to_dtype_map(), step_in_name(path) or 0
    shapes = opened.get_variable_to_shape_map()
    # They lie in the order of their names.
    names = sorted(name for name, dtype in dtypes.items() if dtype != tf.variant)
    largest = max((math.prod(shapes[name]) * dtypes[name].size for name in names), default=0)
    # The reader reports a lack of memory as it does damage, for which a checkpoint is set aside.
    purpose = f"reading the checkpoint {path}"
    memory.require(largest, purpose, memory.MORE_MEMORY_ADVICE)
    with memory.shortage_explained(purpose, memory.MORE_MEMORY_ADVICE):
        for name in names:
            if name == "global_step":
                step = int(opened.get_tensor(name))
            else:
                opened.get_tensor(name)
    return Checkpoint(step, _loadable(path))


def _prefix(name: str) -> str | None:
    found = _FILE.fullmatch(name)
    return found[1] if found else None


def _candidates(folder: str, index: list[str]) -> Iterator[str]:
    yield from index[-1:]
    yield from (path for path in reversed(on_disk(folder).values()) if path not in index[-1:])


def _problem(folder: str, index: list[str], damaged: list[str]) -> str:
    if damaged:
        verb = "are" if len(damaged) > 1 else "is"
        return f"The checkpoint {' and '.join(damaged)} {verb} damaged."
    if index:
        return f"The checkpoint {index[-1]} is missing."
    return f"The index file {os.path.join(folder, INDEX_FILE)} is missing, empty or damaged."
