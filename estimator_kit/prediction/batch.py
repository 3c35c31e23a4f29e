"""Streams a data set through an export, a batch at a time."""

import argparse
import contextlib
import logging
import os
import sys
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from tqdm import tqdm

from estimator_kit.assembly import data, references
from estimator_kit.console import say
from estimator_kit.contract.encoder import Arrays
from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.keys import DATA_FILE
from estimator_kit.contract.lists import split_commas
from estimator_kit.contract.wording import listing
from estimator_kit.filesystem import files
from estimator_kit.filesystem.locations import local_path
from estimator_kit.prediction import as_examples, models, rows
from estimator_kit.serving import feeding
from estimator_kit.serving.inputs import parse_spec
from estimator_kit.serving.inputs.images import Images
from estimator_kit.serving.loading import ExportLoader
from estimator_kit.serving.signatures import EXAMPLES, SIDECARS, InputRefused

_logger = logging.getLogger(__name__)

_INDEX = "index"


def predict(given: argparse.Namespace) -> None:
    """Writes a row of predictions for each example of `--data`, to a file or to stdout."""
    output = None if given.output in (None, "-") else os.path.expanduser(given.output)
    output_format = given.output_format or _format_by_name(output)
    with models.export_for(given.model_dir, given.checkpoint) as path:
        loader = ExportLoader(path, given.signature)
        stored = os.path.join(path, SIDECARS, DATA_FILE)
        like = stored if tf.io.gfile.exists(stored) else None
        signature = loader.signature()
        stream = references.import_builder("input_fns.streams").Stream(
            data.path_or_function(given.data, "--data"),
            like=like,
            specs=signature.inputs if like else as_examples.specs_for(signature),
            keep=split_commas(given.keep_columns),
            batch_size=given.batch_size,
            data_format=given.data_format,
            encoding=given.encoding,
            split=given.split,
            column_names=given.column_names,
            decimal_mark=given.decimal_mark,
            date_order=given.date_order,
            skip_bad_records=given.skip_bad_records,
            limit=given.limit,
        )
        _check_is_no_input(output, stream.paths)
        with _opened(output) as file:
            writer: rows.CsvRows | rows.JsonRows
            if output_format == "csv":
                writer = rows.CsvRows(file, stream.classes, marked=bool(output))
            else:
                writer = rows.JsonRows(file)
            count = 0
            # None shows the bar on a terminal only. It must not mix with rows on stdout.
            hide_bar = None if output else True
            with tqdm(unit="example", delay=2, leave=False, disable=hide_bar) as bar:
                for size, columns in _predictions(loader, stream, given):
                    writer.write({_INDEX: np.arange(count, count + size)} | columns)
                    count += size
                    bar.update(size)
    if output:
        say(f"Wrote {count:,} {'row' if count == 1 else 'rows'} to {output}")


def _predictions(
    loader: ExportLoader, stream: Any, given: argparse.Namespace
) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yields the size of each batch, and its columns: what names its examples, then outputs."""
    signature = loader.signature(preferred=EXAMPLES if stream.is_serialized else None)
    feeder = feeding.Feeder(signature, stream.encoder, given.batch_size)
    features = {} if stream.is_serialized else parse_spec.features_of(signature)
    images = Images(loader.path)

    def predicted(encoded: Arrays) -> Arrays:
        encoded = images.with_pixels_scaled(encoded, signature.inputs)
        if features and not as_examples.are_serialized(encoded, features):
            outputs = feeder.answer(as_examples.serialized(encoded, features))
        elif len(encoded) == 1 and len(signature.inputs) == 1:
            # Then the names need not agree.
            outputs = feeder.answer(dict(zip(signature.inputs, encoded.values(), strict=True)))
        else:
            outputs = feeder.answer(encoded)
        wanted = split_commas(given.outputs) or list(outputs)
        return _with_a_row_each(outputs, wanted, _size(encoded))

    absent = set(split_commas(given.keep_columns))
    for (_, identities), chosen in stream.answered(predicted, InputRefused):
        absent = {name for name in absent if all(x is None for x in identities[name])}
        # A column of the data must not hide a prediction of the same name.
        taken = (_INDEX, *chosen)
        named = {f"input/{name}" if name in taken else name: x for name, x in identities.items()}
        yield _size(chosen), named | chosen
    if absent:
        _logger.warning("No record has %s, which --keep-columns names.", listing(sorted(absent)))


def _size(batch: Arrays) -> int:
    return len(next(iter(batch.values())))


def _with_a_row_each(outputs: Arrays, wanted: Sequence[str], size: int) -> Arrays:
    """Returns the wanted outputs, and refuses one that has no row for each example."""
    if unknown := [name for name in wanted if name not in outputs]:
        raise UsageError(
            f"--outputs: the model has no {listing(unknown)}. It has {listing(outputs)}."
        )
    chosen = {}
    for name in wanted:
        if np.shape(outputs[name])[:1] != (size,):
            raise UsageError(
                f"The prediction {name!r} has no row for each example. Name others in --outputs."
            )
        chosen[f"output/{name}" if name == _INDEX else name] = outputs[name]
    return chosen


def _format_by_name(output: str | None) -> str:
    ending = os.path.splitext(output or "")[1].lower()
    if ending not in ("", ".csv", ".jsonl", ".ndjson", ".json"):
        raise UsageError("--output should end in .jsonl or .csv, or come with --output-format.")
    return "csv" if ending == ".csv" else "jsonl"


def _check_is_no_input(output: str | None, paths: Sequence[str]) -> None:
    if output and tf.io.gfile.isdir(output):
        raise UsageError(f"--output {output} is a folder. Name a file.")
    if output and os.path.realpath(output) in map(os.path.realpath, paths):
        raise UsageError(f"--output {output} would replace the data. Name another file.")


@contextlib.contextmanager
def _opened(output: str | None) -> Iterator[Any]:
    """Yields the binary file to write to, which is stdout if there is no name.

    An earlier file of that name stays until the new one is complete.
    """
    if output is None:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    elif os.path.exists(output) and not os.path.isfile(output):  # A pipe, or a device.
        with open(output, "wb") as file:
            yield file
    else:
        local = local_path(output)
        with files.replacing(os.path.realpath(local) if local else output) as file:
            yield file
