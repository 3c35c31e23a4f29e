"""Works out what a run's export takes and carries, from its input_fn and its options.

`serving/export.py` is what writes it.
"""

import logging
import os
from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from estimator_kit.config.options import Options
from estimator_kit.config.options.run import ExportOptions
from estimator_kit.contract import receivers
from estimator_kit.contract.built import BuiltInputFn, recording_input_calls, sidecars_of
from estimator_kit.contract.calling import InputFn, ModelFn, name_of
from estimator_kit.contract.errors import NotExportable, UsageError
from estimator_kit.contract.serving import Serving
from estimator_kit.filesystem import files
from estimator_kit.job import input_checks, wrappers
from estimator_kit.serving import export
from estimator_kit.serving.any_batch import Model
from estimator_kit.storage.checkpoints import Checkpoint

_logger = logging.getLogger(__name__)


def users_files(options: ExportOptions) -> dict[str, bytes]:
    """Returns the contents of `export_files` by name.

    It is called before training, so that a wrong path does not cost the export.
    """
    found: dict[str, bytes] = {}
    for path in map(os.path.expanduser, options.export_files or ()):
        name = os.path.basename(path)
        content = None if tf.io.gfile.isdir(path) else files.read(path)
        if content is None:
            raise UsageError(f"--export-files: {path} is not a file. Check the path.")
        if name in found or name in export.reserved_names(options.export_format):
            raise UsageError(f"--export-files: the export has a {name} already. Rename {path}.")
        found[name] = content
    return found


def export_run(
    model_fn: ModelFn,
    input_fn: InputFn,
    estimator: Any,
    options: Options,
    checkpoint: Checkpoint,
    sidecars: Mapping[str, bytes],
    base: str,
) -> str:
    """Exports a checkpoint into a new folder in `base`, and returns that."""
    serving, built = _serving(input_fn, estimator, options)
    own = {name: text.encode() for name, text in sidecars_of(model_fn, built).items()}
    sidecars = {**own, **sidecars}
    sizes = (None, 1, options.train_batch_size)
    model = Model(model_fn, estimator.params | {"use_tpu": False}, estimator.config, sizes)
    return export.write(model, serving, checkpoint, base, options.export_format, sidecars)


def _serving(
    input_fn: InputFn, estimator: Any, options: Options
) -> tuple[Serving, BuiltInputFn | None]:
    """Returns what the export takes, and the built input_fn whose raw data that is, if any."""
    if isinstance(input_fn, BuiltInputFn):
        return input_fn.serving(), input_fn
    try:
        with recording_input_calls() as calls:
            specs = input_checks.feature_specs(input_fn, estimator)
    except KeyError as error:
        raise NotExportable(
            f"{name_of(input_fn)} shows the export its features, and must run without a TPU for "
            f"that. It needs params[{error}]."
        ) from error
    if calls and (built := wrappers.with_the_same_features(input_fn, options)):
        return built.serving(), built
    if calls:
        _logger.warning(
            "%s wraps a built input_fn, so the export takes the features as the model gets them, "
            "and not the raw data. Give the built one itself, with any change as `preprocess`.",
            name_of(input_fn),
        )
    return receivers.serving_for_features(specs), None
