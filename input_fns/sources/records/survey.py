"""Reads records in Python to sample, count and check them."""

import contextlib
import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from google.protobuf.message import DecodeError

from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.keys import WEIGHT_KEY
from input_fns.base.data_source import LABELS
from input_fns.base.findings import BadRecord, Findings, warn, with_progress
from input_fns.sources.images import inspection
from input_fns.sources.records import feature_lists, framing, runs
from input_fns.sources.records.feature_lists import FeatureMap
from input_fns.sources.records.fields import Field
from input_fns.sources.records.labels import BadLabel, Numbering, RefusedLabel
from input_fns.sources.records.runs import Run

_SAMPLED_RECORDS, _SAMPLED_BYTES = 1024, 1 << 23


class Sampled(NamedTuple):
    """A record of the sample, with its file."""

    path: str
    record: framing.Record


def sample(files: Mapping[str, str], limit: int | None, count: int) -> list[Sampled]:
    """Returns the first records of `count` files, or of only one for a trial with a `limit`."""
    wanted = 1 if limit else count
    spread = list(files)[:: math.ceil(len(files) / wanted)]
    taken: list[Sampled] = []
    for path in files:
        # While all files so far were empty, the next one stands in.
        if taken and path not in spread:
            continue
        size = 0
        for record in framing.records(path, files[path]):
            taken.append(Sampled(path, record))
            size += len(record.data)
            share_of_sample = max(size / _SAMPLED_BYTES, record.number / _SAMPLED_RECORDS)
            if share_of_sample * len(spread) >= 1:
                break
    return taken


def features_of(record: framing.Record) -> FeatureMap:
    """Parses a record, and raises BadRecord if it is damaged or is no Example."""
    if record.damage:
        raise BadRecord(record.damage)
    try:
        return feature_lists.features_in(record.data)
    except (DecodeError, UnicodeDecodeError):
        raise BadRecord("it is not a tf.train.Example or SequenceExample.") from None


def place(path: str, record: framing.Record) -> str:
    """Returns how a message names the record."""
    return f"{path}, record {record.number:,}"


class Checker:
    """Finds what would make the pipeline fail, and notes labels and lengths."""

    def __init__(
        self,
        fields: Mapping[str, Field],
        numbering: Numbering | None,
        findings: Findings,
        images: Mapping[str, inspection.Check],
    ) -> None:
        self._fields, self._numbering, self._images = fields, numbering, images
        self.findings = findings
        self.are_images_plain = True

    def accepts(self, path: str, record: framing.Record) -> bool:
        """Returns whether the record is good. A bad one is counted as skipped, or refused."""
        try:
            features = features_of(record)
            values = {key: field.values_in(features) for key, field in self._fields.items()}
            labels = self._check_values(values, path, record)
        except BadLabel as problem:
            try:
                self.findings.bad(place(path, record), problem)
            except UsageError as error:
                raise RefusedLabel(*error.args) from None
            return False
        except BadRecord as problem:
            self.findings.bad(place(path, record), problem)
            return False
        for key, field in self._fields.items():
            if field.is_padded:
                self.findings.note_length(field.name, len(values[key]), field.shape[0])
        if labels:
            for label in {min(labels), max(labels)}:
                self.findings.note_label(int(label), place(path, record))
        return True

    def _check_values(self, values: dict[str, Any], path: str, record: framing.Record) -> Any:
        """Raises BadRecord for a bad weight, label or image. Returns any whole-number labels."""
        if WEIGHT_KEY in values and not 0 <= values[WEIGHT_KEY][0] < math.inf:
            raise BadRecord(f"its weight is {values[WEIGHT_KEY][0]}. Weights are 0 or more.")
        labels: Any = ()
        label = self._fields.get(LABELS)
        if label and label.kind == "int":
            labels = _flat(label, values[LABELS])
        elif label and label.is_numbered and self._numbering:
            self._numbering.check(_flat(label, values[LABELS]))
        if not self._images:
            return labels
        return self._check_images(values, place(path, record)) or labels

    def _check_images(self, values: dict[str, Any], where: str) -> list[int]:
        """Returns the extremes of a mask's labels."""
        labels, headers = [], {}
        for key, check in self._images.items():
            field = self._fields[key]
            try:
                for content in _flat(field, values[key]):
                    headers[key], extremes = check(content, where)
                    self.are_images_plain &= headers[key].is_plain
                    if key == LABELS:
                        labels += extremes
            except BadRecord as problem:
                raise BadRecord(f"in {field.name!r}, {problem}") from None
        if LABELS in headers and len(headers) == 2:
            mask = headers.pop(LABELS)
            inspection.check_pair(headers.popitem()[1], mask, may_be_scaled=True)
        return labels


def _flat(field: Field, values: Any) -> Any:
    """Returns a field's values in one record, with those of a list's steps joined."""
    return [value for step in values for value in step] if field.steps_of else values


@contextlib.contextmanager
def checker(
    fields: Mapping[str, Field], numbering: Numbering | None, findings: Findings, decodes: bool
) -> Iterator[Checker]:
    """Yields a Checker. With `decodes` it also decodes images, to find the damaged ones."""
    with contextlib.ExitStack() as stack:
        images = {
            key: stack.enter_context(inspection.checking(field.image_format, decodes))
            for key, field in fields.items()
            if field.image_format
        }
        yield Checker(fields, numbering, findings, images)


def survey(files: Mapping[str, str], check: Checker, limit: int | None, name: str) -> list[Run]:
    """Returns runs that hold exactly the good records, up to `limit` of them."""
    found: list[Run] = []
    for path, compression in files.items():
        wanted = limit - sum(run.examples for run in found) if limit else math.inf
        if wanted <= 0:
            break
        found += _survey_file(path, compression, check, wanted, name)
    return found


def _survey_file(
    path: str, compression: str, check: Checker, wanted: float, name: str
) -> list[Run]:
    """Returns the runs of one file, with up to `wanted` good records.

    A damaged record ends a run, and a new one starts after it if the rest can be read.
    """
    found, is_damaged = [Run(path, compression)], False
    for record in with_progress(framing.records(path, compression), name):
        run, is_good = found[-1], check.accepts(path, record)
        if record.damage:
            run.stops_early = is_damaged = True
            if record.is_last_readable:
                warn(f"{place(path, record)}: {record.damage} What is lost counts as one record.")
            else:
                found.append(Run(path, compression, offset=record.end))
            continue
        if is_good:
            wanted -= 1
        else:
            run.dropped.append(run.length)
        run.length += 1
        if wanted <= 0:
            run.stops_early = True
            break
    if is_damaged and compression:
        for run in found:
            run.stops_early = True
            check.findings.skipped += runs.shorten_to_readable(run)
    return [run for run in found if run.length] if is_damaged else found
