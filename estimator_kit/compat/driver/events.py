"""Writes event files through Estimator's own writers. A failure costs a chart, not the run."""

import contextlib
import logging
import os
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import tensorflow as tf
from tensorflow_estimator.python.estimator import estimator as estimator_lib

from estimator_kit.contract.wording import gist

_logger = logging.getLogger(__name__)
_v1 = tf.compat.v1

_copies: dict[str, str] = {}


@contextlib.contextmanager
def copied(model_dir: str, to: str | None) -> Iterator[None]:
    """Writes the model directory's events to the folder `to` as well, within the block.

    The model directory keeps its own, for reduce_on_plateau.
    """
    if to and os.path.abspath(to) != os.path.abspath(model_dir):
        _copies[model_dir] = to
    try:
        yield
    finally:
        _copies.pop(model_dir, None)


def _with_copies(folder: str) -> list[str]:
    """Returns the folder, and then those that get copies of its events."""
    if folder in _copies:
        return [folder, _copies[folder]]
    folders = [folder]
    for model_dir, to in _copies.items():
        prefix = os.path.join(model_dir, "")
        if folder.startswith(prefix):
            folders.append(os.path.join(to, folder.removeprefix(prefix)))
    return folders


def _write(folder: str, add: Callable[[Any], object]) -> None:
    for each in _with_copies(folder):
        _write_in(each, add)


def _write_in(folder: str, add: Callable[[Any], object]) -> None:
    """Calls `add` with the folder's writer, and flushes that.

    A writer that has failed stays closed, and so this warns only once.
    """
    try:
        # A writer cannot be made in eager mode.
        with tf.Graph().as_default() if tf.executing_eagerly() else contextlib.nullcontext():
            writer = _v1.summary.FileWriterCache.get(folder)
        add(writer)
        writer.flush()
    except (RuntimeError, tf.errors.OpError) as error:
        _logger.warning("Cannot write the event file in %s: %s", folder, gist(str(error)))


def write_scalars(folder: str, step: int, scalars: Mapping[str, float]) -> None:
    """Writes one summary with a value for each tag."""
    values = [{"tag": tag, "simple_value": value} for tag, value in scalars.items()]
    _write(folder, lambda writer: writer.add_summary(_v1.Summary(value=values), step))


def write_summary(folder: str, step: int, serialized: bytes) -> None:
    """Writes a serialized `Summary`, such as a summary op gives."""
    _write(folder, lambda writer: writer.add_summary(serialized, step))


def write_metrics(folder: str, step: int, metrics: Mapping[str, Any]) -> None:
    """Writes an evaluation's metrics as Estimator does, which unpacks those that are summaries."""
    _write(folder, lambda x: estimator_lib._write_dict_to_summary(x.get_logdir(), metrics, step))


def write_graph(folder: str, graph: tf.Graph) -> None:
    """Writes the graph, for TensorBoard to draw."""
    _write(folder, lambda writer: writer.add_graph(graph))


def write_start(folder: str, step: int) -> None:
    """Marks the start of a run.

    TensorBoard then drops what a killed run logged from this step on.
    """
    started = _v1.SessionLog(status=_v1.SessionLog.START)
    _write(folder, lambda writer: writer.add_session_log(started, step))


def close(folders: list[str]) -> None:
    """Closes the folders' writers, and takes them out of TensorFlow's cache.

    The cache would hand a later run a writer whose file has been moved or deleted.
    """
    cache = _v1.summary.FileWriterCache
    folders = [each for folder in folders for each in _with_copies(folder)]
    with cache._lock:
        writers = [cache._cache.pop(folder) for folder in folders if folder in cache._cache]
    for each in writers:
        with contextlib.suppress(RuntimeError, tf.errors.OpError):
            each.close()
