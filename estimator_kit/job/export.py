"""Works out what a run's export takes and carries, from its input_fn and its options."""

import logging
import os
from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from estimator_kit.common import files, receivers
from estimator_kit.common.built import BuiltInputFn, recording_input_calls, sidecars_of
from estimator_kit.config.options import Options
from estimator_kit.config.options.run import ExportOptions
from estimator_kit.contract import InputFn, ModelFn, NotExportable, UsageError, name_of
from estimator_kit.job import input_checks
from estimator_kit.serving import export
from estimator_kit.serving.any_batch import Model
from estimator_kit.storage.checkpoints import Checkpoint

_logger = logging.getLogger(__name__)


def users_files(options: ExportOptions) -> dict[str, bytes]:
    """Reads `export_files`: before training, so that a wrong path does not cost the export."""
    found: dict[str, bytes] = {}
    for path in map(os.path.expanduser, options.export_files or ()):
        name = os.path.basename(path)
        if tf.io.gfile.isdir(path) or (content := files.read(path)) is None:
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
    if isinstance(input_fn, BuiltInputFn):
        serving = input_fn.serving()
    else:
        serving = receivers.of_features(_feature_specs(input_fn, estimator))
    own = {name: text.encode() for name, text in sidecars_of(model_fn, input_fn).items()}
    sidecars = {**own, **sidecars}
    sizes = (None, 1, options.train_batch_size)
    model = Model(model_fn, estimator.params | {"use_tpu": False}, estimator.config, sizes)
    return export.write(model, serving, checkpoint, base, options.export_format, sidecars)


def _feature_specs(input_fn: InputFn, estimator: Any) -> Any:
    try:
        with recording_input_calls() as calls:
            specs = input_checks.feature_specs(input_fn, estimator)
    except KeyError as error:
        raise NotExportable(
            f"{name_of(input_fn)} shows the export its features, and must run without a TPU for "
            f"that. It needs params[{error}]."
        ) from error
    if calls:
        _logger.warning(
            "%s wraps a built input_fn, so the export takes the features as the model gets them, "
            "and not the raw data. Give the built one itself, with any change as `preprocess`.",
            name_of(input_fn),
        )
    return specs
