"""Chooses the signature for a call of `Predictor`, and prepares the call's inputs for it."""

import functools
import logging
import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from estimator_kit.contract.encoder import Encoder, PlainEncoder
from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.keys import DATA_FILE
from estimator_kit.contract.receivers import EXAMPLES_KEY, signature_names
from estimator_kit.contract.wording import listing
from estimator_kit.serving import feeding
from estimator_kit.serving.inputs import examples, parse_spec, rows
from estimator_kit.serving.inputs.images import ImageFile, Images
from estimator_kit.serving.loading import Loader
from estimator_kit.serving.signatures import EXAMPLES, SIDECARS, Signature

_logger = logging.getLogger(__name__)


class Call(NamedTuple):
    """One call's inputs, ready for the signature that they suit."""

    signature: Signature
    encoder: Encoder
    encoded: Any
    images: Sequence[ImageFile] = ()
    """The image files within `encoded`, which have not been decoded yet."""


class Router:
    """Prepares the calls to one loaded model.

    Args:
        export: the export's folder, or None for a model_fn.
        optional: the inputs that a call may leave out.
    """

    def __init__(self, loader: Loader, export: str | None, optional: Collection[str]) -> None:
        self._loader, self._export, self._optional = loader, export, optional
        self._kind = feeding.settings_in(export, DATA_FILE).get("kind")
        self.images = Images(export)
        self._parsed: dict[str, dict[str, parse_spec.Feature]] = {}
        self._has_warned = False
        # Read now, as an export without a number may be replaced before the first call.
        if export and not os.path.basename(export).isdecimal():
            _ = self._encoder

    def prepared(self, inputs: Any) -> Call:
        """Returns the call for a batch in any of the forms that `Predictor` takes."""
        if isinstance(inputs, Iterator):
            inputs = list(inputs)
        if _are_examples(inputs):
            inputs = [example.SerializeToString() for example in inputs]
            return self._as_tensors(inputs, self._loader.signature(inputs, EXAMPLES))
        are_rows = rows.are_rows(inputs)
        if are_rows:
            inputs = rows.as_columns(inputs)
        signature = self._loader.signature(inputs, None)

        is_serialized = list(signature.inputs) == [EXAMPLES_KEY] and not feeding.is_named(inputs)
        if not is_serialized and (read := self.images.read_files(inputs, signature.inputs)):
            return self._as_examples(*read)
        if self._needs_examples(inputs, signature):
            return self._as_examples(inputs)
        if are_rows and self._are_records(inputs, signature):
            return self._as_examples(inputs)
        return self._as_tensors(inputs, signature, are_rows)

    def _as_tensors(self, inputs: Any, signature: Signature, are_rows: bool = False) -> Call:
        takes_examples = list(signature.inputs) == [EXAMPLES_KEY]
        encoder = PlainEncoder() if takes_examples else self._encoder
        encoded = encoder.encode(inputs)
        if are_rows:
            taken = rows.completed(encoded, signature.inputs, self._optional, self._kind == "table")
            present = {*encoded, *signature_names(encoded).values()}
            self._warn_of_absent([name for name in taken if name not in present], inputs)
            encoded = {**encoded, **taken}
        return Call(signature, encoder, self.images.with_pixels_scaled(encoded, signature.inputs))

    def _as_examples(self, columns: Any, images: Sequence[ImageFile] = ()) -> Call:
        signature = self._loader.signature(columns, EXAMPLES)
        features = self._features_of(signature)
        if not features:
            raise UsageError(
                f"Image files and records need the signature {EXAMPLES!r}. Leave out `signature`."
            )
        serialized = examples.serialized(columns, features)
        names = _names(columns)
        self._warn_of_absent([name for name in features if name not in names], names)
        return Call(signature, PlainEncoder(), serialized, images)

    def _needs_examples(self, inputs: Any, signature: Signature) -> bool:
        """Returns whether named values are given to a signature that parses Examples."""
        if len(signature.inputs) != 1 or not feeding.is_named(inputs):
            return False
        ((name, tensor),) = signature.inputs.items()
        if tensor.dtype != tf.string:
            return False
        if name in _names(inputs):
            values = feeding.as_array(inputs[name], name)
            if not values.size or isinstance(values.flat[0], bytes):
                return False  # Any Examples are serialized already.
        return bool(self._features_of(signature))

    def _are_records(self, columns: Mapping[str, Any], signature: Signature) -> bool:
        """Returns whether rows hold what the training records did, and not the model's inputs."""
        if self._kind != "records" or columns.keys() >= signature.inputs.keys():
            return False
        features = self._features_of(self._loader.signature(columns, EXAMPLES))
        return any(name in columns for name in features)

    def _features_of(self, signature: Signature) -> dict[str, parse_spec.Feature]:
        key = " ".join(x.name for x in (*signature.inputs.values(), *signature.outputs.values()))
        if key not in self._parsed:
            self._parsed[key] = parse_spec.features_of(signature)
        return self._parsed[key]

    def _warn_of_absent(self, absent: Sequence[str], given: Collection[str]) -> None:
        """Warns once of inputs that a whole call lacks, as their names may be misspelt."""
        if absent and not self._has_warned:
            self._has_warned = True
            _logger.warning(
                "No row has %s, so that counts as missing. The rows have %s.",
                listing(sorted(absent)),
                listing(given),
            )

    @functools.cached_property
    def _encoder(self) -> Encoder:
        if self._export is None:
            return PlainEncoder()
        return feeding.load_encoder(os.path.join(self._export, SIDECARS, DATA_FILE))


def _are_examples(inputs: Any) -> bool:
    is_list = isinstance(inputs, list | tuple)
    return is_list and len(inputs) > 0 and isinstance(inputs[0], tf.train.Example)


def _names(table: Any) -> list[str]:
    """Returns the names in a dict, a DataFrame or an Arrow table."""
    is_arrow = hasattr(table, "to_pydict")
    return [str(name) for name in (table.schema.names if is_arrow else table)]
