"""Writes, copies and finds exports, of which a server that watches must never see half."""

import contextlib
import functools
import logging
import os
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping

import tensorflow as tf

from estimator_kit.contract.keys import DATA_FILE
from estimator_kit.contract.serving import Serving
from estimator_kit.contract.wording import listing
from estimator_kit.filesystem import files
from estimator_kit.filesystem.locations import absolute_if_loadable, local_path
from estimator_kit.serving import contents, estimator_export, numeric, reusable, weights
from estimator_kit.serving.any_batch import Model
from estimator_kit.serving.signatures import SIDECARS
from estimator_kit.storage import downloads, locks
from estimator_kit.storage.checkpoints import Checkpoint

_logger = logging.getLogger(__name__)

FOLDER = "export"

_ALSO_AT_THE_TOP = ("example_info.json",)  # As in the exports of DeepVariant's trainer.

_SAVERS = {
    "serving": estimator_export.save,
    "reusable": reusable.save,
    "numeric": numeric.save,
    "safetensors": weights.save,
}


def reserved_names(export_format: str) -> list[str]:
    """Returns the names that a user's further files must not have."""
    names = [DATA_FILE, contents.ORIGIN_FILE]
    return [*names, numeric.RECIPE_FILE] if export_format == "numeric" else names


def base_in(model_dir: str, export_format: str) -> str:
    """Returns the folder for a model directory's exports of this format.

    What a server could not answer requests with stays out of `export/`, which it may be watching.
    """
    is_served = export_format in ("serving", "reusable")
    return os.path.join(model_dir, FOLDER if is_served else f"{FOLDER}-{export_format}")


def write(
    model: Model,
    serving: Serving,
    checkpoint: Checkpoint,
    base: str,
    export_format: str,
    sidecars: Mapping[str, bytes],
) -> str:
    """Exports the model in one format. Returns its folder in `base`, under the highest number."""
    if export_format == "numeric":  # With it, `predict` would feed raw data.
        sidecars = {name: content for name, content in sidecars.items() if name != DATA_FILE}

    def save(path: str, staging: str) -> str:
        saver = functools.partial(_SAVERS[export_format], model, serving, path, staging)
        return model.build_with_suitable_batch(saver)

    return write_with(save, checkpoint, base, sidecars)


def write_with(
    save: Callable[[str, str], str],
    checkpoint: Checkpoint,
    base: str,
    sidecars: Mapping[str, bytes],
) -> str:
    """Publishes what `save` writes under a new number in `base`, and returns that folder.

    `save` takes the checkpoint and a temporary folder, and returns what it has made there.
    """
    nearest = downloads.copy_or_original(checkpoint.path)
    with locks.locked(base, refusal=None), files.writing(base), _staging(base) as staging:
        made = save(nearest, staging)
        _add_sidecars(made, sidecars)
        contents.write_origin(made, checkpoint.step)
        return _publish(made, base)


def copy(path: str, folder: str, numbered: bool) -> str:
    """Copies an export, and returns the copy. Without a number, it replaces an earlier one."""
    if numbered and os.path.abspath(folder) == os.path.abspath(os.path.dirname(path)):
        return path
    with locks.locked(folder, refusal=None), files.writing(folder):
        if not numbered:
            contents.remove_export(folder)
            _copy(path, folder)
            return absolute_if_loadable(folder)
        with _staging(folder) as staging:
            made = os.path.join(staging, "copy")
            _copy(path, made)
            return _publish(made, folder)


def newest(place: str) -> str | None:
    """Returns the newest export in a model directory or a folder of them, or the export itself."""
    if tf.saved_model.contains_saved_model(place):
        return place
    if not tf.io.gfile.isdir(place):
        return None
    base = os.path.join(place, FOLDER)
    if found := _highest(place) or _highest(base):
        return found
    # Each stock Exporter has a folder of its own.
    named = filter(None, (_highest(os.path.join(base, name)) for name in files.names_in(base)))
    by_age = sorted(named, key=lambda path: os.path.basename(path).zfill(20), reverse=True)
    if others := listing(by_age[1:]):
        _logger.warning("Taking the newest export, %s. There is also %s.", by_age[0], others)
    return by_age[0] if by_age else None


def _highest(folder: str) -> str | None:
    """Returns the folder if it is an export, or else the export in it with the highest number."""
    if tf.saved_model.contains_saved_model(folder):
        return folder
    names = files.names_in(folder) if tf.io.gfile.isdir(folder) else []
    numbered = sorted(filter(str.isdecimal, names), key=int, reverse=True)
    paths = (os.path.join(folder, name) for name in numbered)
    return next(filter(tf.saved_model.contains_saved_model, paths), None)


@contextlib.contextmanager
def _staging(base: str) -> Iterator[str]:
    """Yields a temporary folder: in `base` if one rename can finish the export there."""
    prefix = f"export{files.TEMPORARY}"
    if local := local_path(base):
        for name in files.names_in(base):
            if name.startswith(prefix):  # We hold the lock, so a kill left it.
                files.remove(os.path.join(base, name))
        with tempfile.TemporaryDirectory(prefix=prefix, dir=local) as folder:
            if _can_rename_folders(folder):
                yield os.path.join(local, os.path.basename(folder))
                return
    with tempfile.TemporaryDirectory(prefix=prefix) as folder:
        yield folder


def _can_rename_folders(place: str) -> bool:
    """Tries to rename a folder. Estimator's export must, and gcsfuse's mounts cannot."""
    files.replace(os.path.join(place, "old", "file"), "", durable=False)
    try:
        tf.compat.v1.gfile.Rename(os.path.join(place, "old"), os.path.join(place, "new"))
    except tf.errors.OpError:
        return False
    return True


def _add_sidecars(made: str, sidecars: Mapping[str, bytes]) -> None:
    for name, content in sidecars.items():
        files.replace(os.path.join(made, SIDECARS, name), content)
        if name in _ALSO_AT_THE_TOP:
            files.replace(os.path.join(made, name), content)


def _publish(made: str, base: str) -> str:
    """Moves or copies a finished export to the next number in `base`, and returns that path."""
    taken = [int(name) for name in files.names_in(base) if name.isdecimal()]
    path = os.path.join(base, str(max(int(time.time()), max(taken, default=0) + 1)))
    if local := local_path(path):
        for each in contents.paths_in(made):
            files.sync(os.path.join(made, each))
        with contextlib.suppress(OSError):
            os.rename(made, local)
            return absolute_if_loadable(local)
    try:
        _copy(made, path)
    except Exception:
        files.remove(path)  # A server would keep trying this number.
        raise
    return absolute_if_loadable(path)


def _copy(source: str, target: str) -> None:
    """Copies an export file by file: first their list, and last the model, which readers await."""

    def turn(path: str) -> tuple[bool, bool]:
        return path != contents.ORIGIN_PATH, path in contents.MODEL_FILES

    for path in sorted(contents.paths_in(source), key=turn):
        files.copy(os.path.join(source, path), os.path.join(target, path))
