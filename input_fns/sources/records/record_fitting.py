"""Learns from the training records what stays with a run: their fields and their classes."""

import dataclasses
from collections.abc import Mapping

from estimator_kit.filesystem.locations import is_on_this_machine
from input_fns.base import data_source
from input_fns.base.data_source import LABELS
from input_fns.base.fitted_state import encoder_of
from input_fns.base.settings import Settings
from input_fns.sources.images.format_fitting import Fitter, warn_if_large
from input_fns.sources.records import deepvariant, labels, schema
from input_fns.sources.records.census import Census
from input_fns.sources.records.feature_lists import FeatureMap
from input_fns.sources.records.record_encoder import RecordEncoder


def encoder_and_classes(
    files: Mapping[str, str],
    stored_bytes: int,
    sample: list[FeatureMap],
    config_path: str | None,
    settings: Settings,
    fitter: Fitter,
) -> tuple[RecordEncoder, list[str] | None]:
    """Returns how to read the records, and the names of their classes if they have any.

    It takes what `fitter.like` learned if that was from records, and otherwise learns it.
    """
    like, name, first_path = fitter.like, fitter.name, next(iter(files))
    classes = like.classes if like else None
    if trained := encoder_of(like, RecordEncoder):
        return trained, classes

    is_small = stored_bytes <= data_source.MAX_CHECKED_BYTES
    is_cheap = is_on_this_machine(first_path) or (is_small and len(files) == 1)
    # A trial on data that is sorted by class should still know every class.
    is_tiny = stored_bytes <= data_source.MAX_CHECKED_BYTES // 8
    census = Census(files, name, None if is_tiny else settings.limit, is_cheap)
    has_image = "image/encoded" in sample[0]
    info = deepvariant.find_info(first_path, config_path) if has_image else None
    is_deepvariant = bool(info or config_path or deepvariant.is_example(sample[0]))
    sample = sample + census.longest_lists(sample, looks_further=is_small and not is_deepvariant)
    fields = schema.infer(sample, settings, fitter, raw_shape=info["shape"] if info else None)

    for field in fields.values():
        if field.is_picture and not field.resizes and not like:
            warn_if_large(field.step_shape, name)
    if is_deepvariant:
        classes = deepvariant.CLASSES
    elif LABELS in fields and fields[LABELS].kind == "string":
        if not like:
            classes = labels.classes_in(census.features(), fields[LABELS].name, name)
        fields[LABELS] = dataclasses.replace(fields[LABELS], is_numbered=bool(classes))
    return RecordEncoder(fields, is_deepvariant, info), classes
