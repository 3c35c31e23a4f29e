"""Checks a model directory before use, and finds how its run has encoded the data."""

import contextlib
import os
import tempfile
from collections.abc import Iterator

import tensorflow as tf

from estimator_kit.config.options import FOLDERS, Options
from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.keys import DATA_FILE
from estimator_kit.contract.wording import flag
from estimator_kit.filesystem import files
from estimator_kit.filesystem.locations import WILDCARD, local_path
from estimator_kit.storage import checkpoints

_overrides: list[str | None] = []
"""The files that `with_fitted_state` has put in force, innermost last."""


def check_usable(options: Options) -> None:
    """Raises UsageError for a folder where files could not be kept. Creates nothing."""
    for name in ("model_dir", "export_dir"):
        if wildcard := WILDCARD.search(getattr(options, name) or ""):
            raise UsageError(
                f"{flag(name)} {getattr(options, name)} contains {wildcard[0]}, which TensorFlow "
                "takes for a pattern when it looks for weights. Choose another name, or work "
                "inside that folder and give a relative path."
            )
    for name in FOLDERS:
        if folder := getattr(options, name):
            _check_writable(folder, flag(name))


def _check_writable(folder: str, given_as: str) -> None:
    if not (local := local_path(folder)):
        scheme = folder.partition("://")[0]
        if scheme not in tf.io.gfile.get_registered_schemes():
            raise UsageError(
                f"TensorFlow cannot write to {scheme}://. Give {given_as} a local or gs:// path."
            )
        return
    nearest = os.path.abspath(local)
    while not os.path.lexists(nearest):
        nearest = os.path.dirname(nearest)
    if not os.path.isdir(nearest) or not os.access(nearest, os.W_OK | os.X_OK):
        raise UsageError(
            f"Cannot use {given_as} {folder}: {nearest} is not a folder that you can write to."
        )


def fitted_state_file(model_dir: str) -> str | None:
    """Returns the file that says how the data was encoded, once a model has learned from it."""
    if _overrides:
        return _overrides[-1]
    path = os.path.join(model_dir, DATA_FILE)
    return path if tf.io.gfile.exists(path) and checkpoints.on_disk(model_dir) else None


@contextlib.contextmanager
def with_fitted_state(text: str | None) -> Iterator[str | None]:
    """Makes `fitted_state_file` give another machine's fitted state during the block.

    It yields that file, or None if there is no text.
    """
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, DATA_FILE)
        files.replace(path, text or "", durable=False)
        _overrides.append(path if text else None)
        try:
            yield _overrides[-1]
        finally:
            _overrides.pop()
