"""`tensorflow.python.eager.profiler`, on top of its successor `tf.profiler.experimental`."""

import datetime
import pathlib
import tempfile
from typing import Any

import tensorflow as tf

start_profiler_server = tf.profiler.experimental.server.start

_recording: list[tempfile.TemporaryDirectory[str]] = []


class ProfilerAlreadyRunningError(Exception):
    """`start` was called twice."""


class ProfilerNotRunningError(Exception):
    """`stop` was called without `start`."""


def start(options: Any = None) -> None:
    """Starts to record a profile."""
    if _recording:
        raise ProfilerAlreadyRunningError("A profile is being recorded already.")
    folder = tempfile.TemporaryDirectory()
    tf.profiler.experimental.start(folder.name, options)
    _recording.append(folder)


def stop() -> bytes:
    """Stops recording, and returns the profile."""
    if not _recording:
        raise ProfilerNotRunningError("No profile is being recorded.")
    with _recording.pop() as folder:
        tf.profiler.experimental.stop()
        return next(pathlib.Path(folder).rglob("*.xplane.pb")).read_bytes()


def save(logdir: str, result: bytes) -> None:
    """Writes what `stop` returned to where TensorBoard looks for it."""
    folder = f"{logdir}/plugins/profile/{datetime.datetime.now():%Y_%m_%d_%H_%M_%S}"
    tf.io.gfile.makedirs(folder)
    with tf.io.gfile.GFile(f"{folder}/local.xplane.pb", "wb") as file:
        file.write(result)


class Profiler:
    """Records a profile of a block, and saves it in `logdir`."""

    def __init__(self, logdir: str) -> None:
        self._logdir = logdir

    def __enter__(self) -> None:
        start()

    def __exit__(self, *_: object) -> None:
        save(self._logdir, stop())
