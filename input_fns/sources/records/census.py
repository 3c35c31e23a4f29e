"""Reads on past the sample, for what only all of the training records can tell."""

import contextlib
import dataclasses
import itertools
from collections.abc import Iterator, Mapping
from typing import Any

from input_fns.base import data_source
from input_fns.base.findings import BadRecord, with_progress
from input_fns.sources.records import feature_lists, framing, survey
from input_fns.sources.records.feature_lists import FeatureMap


@dataclasses.dataclass(frozen=True)
class Census:
    """Passes over the training records, up to `limit`. `files` gives each one's compression."""

    files: Mapping[str, str]
    name: str
    limit: int | None
    is_cheap: bool
    """Whether the files are near enough to read for the sake of a length."""

    def features(self) -> Iterator[FeatureMap]:
        """Yields each readable record's features. Checking the records reports the others."""
        for record in with_progress(itertools.islice(self._records(), self.limit), self.name):
            with contextlib.suppress(BadRecord):
                yield survey.features_of(record)

    def longest_lists(self, sample: list[FeatureMap], looks_further: bool) -> list[FeatureMap]:
        """Returns, for each list, the records with its most steps and with its widest step.

        Args:
            looks_further: whether to search a little for lists if the sample has none.
        """
        # Only a record with lists comes as a dict. The others are protobuf's own maps.
        has_lists = any(isinstance(features, dict) for features in sample)
        if not self.is_cheap:
            return []
        if not has_lists and not (looks_further and self._starts_with_lists()):
            return []
        best: dict[tuple[str, str], tuple[int, Any]] = {}
        for features in self.features():
            for name, feature in features.items():
                if not feature_lists.is_list(feature):
                    continue
                widths = (len(feature_lists.values_of(step)) for step in feature.feature)
                sizes = {"steps": len(feature.feature), "width": max(widths, default=0)}
                for measure, size in sizes.items():
                    largest, _ = best.get((name, measure), (0, None))
                    if size > largest:
                        best[name, measure] = size, features
        return [features for _, features in best.values()]

    def _starts_with_lists(self) -> bool:
        size = 0
        most = self.limit or data_source.MAX_CHECKED_RECORDS
        for record in itertools.islice(self._records(), most):
            with contextlib.suppress(BadRecord):
                if isinstance(survey.features_of(record), dict):
                    return True
            size += len(record.data)
            if size > data_source.MAX_CHECKED_BYTES:
                break
        return False

    def _records(self) -> Iterator[framing.Record]:
        for path, compression in self.files.items():
            yield from framing.records(path, compression)
