"""Counts records with TensorFlow, which is several times quicker than a survey in Python."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import tensorflow as tf

from input_fns.base import session
from input_fns.base.data_source import LABELS, Columns
from input_fns.base.findings import Findings, with_progress
from input_fns.order import untuned, without_autograph
from input_fns.sources.records import parsing, runs
from input_fns.sources.records.fields import Field
from input_fns.sources.records.labels import Numbering
from input_fns.sources.records.runs import Run

_BATCH_BYTES = 1 << 22
_PARALLEL = 4


def count(
    estimated: Sequence[Run],
    fields: Mapping[str, Field],
    numbering: Numbering | None,
    record_bytes: float,
    findings: Findings,
    name: str,
) -> list[Run]:
    """Returns whole files' runs with their true lengths, and notes labels and truncation.

    Raises:
        tf.errors.OpError: a record is bad. Only a survey can tell which.
    """
    batch_size = int(max(1, min(2048, _BATCH_BYTES / max(record_bytes, 1))))

    def summaries() -> tf.data.Dataset:
        read = runs.reader(estimated)

        @without_autograph
        def of_file(run: tf.Tensor) -> tf.data.Dataset:
            summarize = without_autograph(
                lambda records: (run, _summary(records, fields, numbering))
            )
            return read(run).batch(batch_size).map(summarize)

        numbers = tf.data.Dataset.range(len(estimated))
        return untuned(numbers.interleave(of_file, _PARALLEL, num_parallel_calls=_PARALLEL))

    counted = [dataclasses.replace(run, length=0) for run in estimated]
    for number, summary in with_progress(session.elements(summaries), name, unit=" batches"):
        _note(summary, counted[number], fields, findings)
        counted[number].length += int(summary["count"])
    return counted


def _summary(
    records: tf.Tensor, fields: Mapping[str, Field], numbering: Numbering | None
) -> dict[str, Any]:
    """Returns a batch's count, the lengths of its padded fields, and its whole-number labels."""
    parsed = parsing.parsed(fields, numbering, records)
    lengths: Columns = {
        key: parsed[field.name].row_lengths() for key, field in fields.items() if field.is_padded
    }
    # Taken from the parsed batch, so that parsing runs even if nothing else needs it.
    first_key, first_field = next(iter(fields.items()))
    rows = lengths.get(first_key, parsed[first_field.name])
    summary = {"lengths": lengths, "count": tf.shape(rows)[0]}
    if LABELS in fields and (fields[LABELS].kind == "int" or fields[LABELS].is_numbered):
        labels = parsed[fields[LABELS].name]
        summary["labels"] = labels.to_tensor() if fields[LABELS].is_padded else labels
    return summary


def _note(summary: Any, run: Run, fields: Mapping[str, Field], findings: Findings) -> None:
    """Adds a batch's labels and cut sequences to the findings, before `run` counts it."""
    if "labels" in summary:
        findings.note_labels(
            summary["labels"], lambda row: f"{run.path}, record {run.length + row + 1:,}"
        )
    for key, lengths in summary["lengths"].items():
        limit = fields[key].shape[0]
        for length in lengths[lengths > limit].tolist():
            findings.note_length(fields[key].name, length, limit)
