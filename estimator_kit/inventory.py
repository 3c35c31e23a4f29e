"""Describes what a model directory or an export holds. Loads no graph, and writes nothing."""

import logging
import os
import shlex
from collections.abc import Iterator, Mapping
from typing import Any

import tensorflow as tf

from estimator_kit.compat.driver import saved_models
from estimator_kit.config import file
from estimator_kit.config.options import Options, as_flags
from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.keys import DATA_FILE
from estimator_kit.contract.wording import flag, listing
from estimator_kit.filesystem import files, state_files
from estimator_kit.serving import contents, export, feeding
from estimator_kit.serving.signatures import SIDECARS
from estimator_kit.storage import checkpoints
from estimator_kit.training.evaluation.history import History

_logger = logging.getLogger(__name__)


def describe(folder: str) -> list[str]:
    """Returns the lines that describe a folder.

    A part that cannot be read gets a warning, and hides no other.
    """
    folder = os.path.expanduser(folder)
    if not tf.io.gfile.isdir(folder):
        raise UsageError(f"There is no folder {folder}. Give a model directory or an export.")
    parts = [_checkpoints(folder), _evaluations(folder), _flags(folder), _classes(folder)]
    # The parts are generators, so each reads its files only inside the `try`.
    lines: list[str] = []
    for part in (*parts, *_exports(folder, depth=3)):
        try:
            lines.extend(part)
        except (UsageError, OSError) as error:
            _logger.warning("%s", error)
    if not lines:
        raise UsageError(f"{folder} holds no checkpoint or export that can be read.")
    return lines


def _checkpoints(folder: str) -> Iterator[str]:
    if steps := checkpoints.on_disk(folder):
        yield f"Checkpoints: steps {', '.join(map(str, steps))}"
    if newest := checkpoints.survey(folder).newest:
        yield f"Latest: step {newest.step}, {newest.path}"


def _evaluations(folder: str) -> Iterator[str]:
    last = max(checkpoints.on_disk(folder), default=0)
    history = History(folder, Options(), until=last)
    if history.metrics:
        step, metrics = list(history.metrics.items())[-1]
        yield f"Last evaluation: step {step}, {_numbers(metrics)}"
    for metric, best in history.best.items():
        step = best["global_step"]
        if metrics := history.metrics.get(step, {}):
            title = "Best" if last in history.metrics else f"With step {last} unscored, leading"
            yield f"{title} by {best['direction']} {metric}: step {step}, {_numbers(metrics)}"


def _numbers(metrics: Mapping[str, Any]) -> str:
    return ", ".join(f"{k} {x:.6g}" for k, x in metrics.items() if isinstance(x, int | float))


def _flags(folder: str) -> Iterator[str]:
    used, defaults = as_flags(Options(**file.load_from_run(folder))), as_flags(Options())
    changed = {name: value for name, value in used.items() if value not in (defaults[name], None)}
    if changed:
        flags = [f"{flag(name)}={value}" for name, value in changed.items()]
        yield f"Trained with: {shlex.join(flags)}"


def _classes(folder: str) -> Iterator[str]:
    for place in (folder, os.path.join(folder, SIDECARS)):
        data_file = os.path.join(place, DATA_FILE)
        stored = state_files.read(data_file, 1) or {}
        if classes := stored.get("classes"):
            yield f"Classes: {listing(classes)}"
        for label, names in feeding.load_encoder(data_file).classes_by_label.items():
            yield f"Classes of {label!r}: {listing(names)}"


def _exports(folder: str, depth: int) -> Iterator[Iterator[str]]:
    """Finds exports as deep as a stock Exporter's. Of numbered ones, it takes the newest."""
    if tf.saved_model.contains_saved_model(folder):
        yield _export(folder)
    elif depth and tf.io.gfile.isdir(folder):
        names = files.names_in(folder)
        if any(map(str.isdecimal, names)) and (newest := export.newest(folder)):
            yield _export(newest)
            return
        for name in names:
            yield from _exports(os.path.join(folder, name), depth - 1)


def _export(path: str) -> Iterator[str]:
    step = contents.step_of(path)
    yield f"Export: {path}" if step is None else f"Export: {path}, of step {step}"
    for name, signature in saved_models.signatures(path):
        yield f"  Signature {name}"
        for role, tensors in (("input", signature.inputs), ("output", signature.outputs)):
            for key, tensor in sorted(tensors.items()):
                dtype = tf.as_dtype(tensor.dtype).name if tensor.dtype else "composite"
                yield f"    {role} {key!r}: {dtype} {tf.TensorShape(tensor.tensor_shape)}"
