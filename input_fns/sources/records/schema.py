"""Works out the fields of a data set from its first records and `--features`."""

import collections
import dataclasses
import math
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.keys import MASK_KEY, WEIGHT_KEY
from estimator_kit.contract.wording import listing
from input_fns.base import selection, sequences
from input_fns.base.data_source import LABELS
from input_fns.base.findings import warn
from input_fns.base.settings import Settings, image_size_of
from input_fns.sources.images import headers
from input_fns.sources.images.format_fitting import Fitter
from input_fns.sources.records import feature_lists, image_metadata
from input_fns.sources.records.feature_lists import FeatureMap
from input_fns.sources.records.fields import KINDS, LISTS, Field, stated_shape

_ENTRY = re.compile(r"(.+):(\w+)\s*(?:\[(.*)\])?")
_SAMPLED_STEPS = 1024


class _Stated(NamedTuple):
    """What `--features` says about one feature, beyond its name."""

    kind: str | None = None
    shape: list[int] | None = None
    is_padded: bool = False


def infer(
    sample: list[FeatureMap], settings: Settings, fitter: Fitter, raw_shape: list[int] | None
) -> dict[str, Field]:
    """Returns the field behind each of the pipeline's columns.

    It goes by what most of the sample has, so that checking the records finds the odd ones.

    Args:
        sample: the feature maps of some records.
        raw_shape: the shape of `image/encoded`, where a file beside the data states it.
    """
    source = fitter.name
    names = sorted({name for features in sample for name in features})
    entries = [_parse_entry(entry, names) for entry in settings.features or ()]
    stated = {selection.require(x, names, "--features", source): spec for x, spec in entries}
    specs = dict(stated)
    if raw_shape and "image/encoded" in names and not specs.get("image/encoded", _Stated()).kind:
        specs["image/encoded"] = _Stated("pixels", raw_shape)
    # BERT's converters mark their own padding with this name.
    weight = settings.weight_column or next((x for x in (WEIGHT_KEY, MASK_KEY) if x in names), None)
    wanted = dataclasses.replace(settings, features=list(stated), weight_column=weight)
    chosen = selection.select(names, wanted, source)

    def field(name: str) -> Field:
        spec = specs.get(name, _Stated())
        has_steps = any(name in x and feature_lists.is_list(x[name]) for x in sample)
        make = _list_field if has_steps else _field
        return make(name, spec, sample, settings, fitter, is_label=name == chosen.label)

    fields = {name: field(name) for name in chosen.features}
    if not settings.features:
        chosen = dataclasses.replace(chosen, features=_useful(fields, sample, source))
    keys = chosen.by_key(source, lone_is_inputs=not settings.feature_columns)
    found = {key: fields.get(name) or field(name) for key, name in keys.items()}
    if WEIGHT_KEY in found and (found[WEIGHT_KEY].kind == "string" or found[WEIGHT_KEY].shape):
        raise UsageError(f"The weight {chosen.weight!r} in {source} must be one number a record.")
    if LABELS in found and found[LABELS].kind == "mask":
        mask = found[LABELS]
        size = next((x.step_shape[:2] for x in found.values() if x.is_picture), mask.step_shape)
        found[LABELS] = dataclasses.replace(mask, shape=mask.shape[:-2] + size)
    _warn_of_padded_lengths(found.values(), settings, source)
    if settings.sequence_length and not any(each.is_padded for each in found.values()):
        # The sample has one length, so the setting can only mean every list of no stated shape.
        for key, each in found.items():
            if each.kind in LISTS and each.shape and not stated.get(each.name, _Stated()).kind:
                found[key] = Field(each.name, each.kind, [settings.sequence_length], is_padded=True)
    sequences.check_mask_names([key for key in found if found[key].is_padded], found, source)
    return found


def _parse_entry(entry: str, names: list[str]) -> tuple[str, _Stated]:
    """Splits an entry of `--features`, such as `NAME:TYPE[28x28]`, into name and spec."""
    match = _ENTRY.fullmatch(entry)
    if not match or entry in names:
        return entry, _Stated()
    name, kind, shape = match.groups()
    kind = {"int64": "int", "float32": "float", "bytes": "string"}.get(kind, kind)
    sizes = re.findall(r"[^x,\s]+", shape or "")
    is_padded = sizes == ["?"] and kind in LISTS
    if kind not in KINDS or not (is_padded or all(x.isdecimal() and int(x) for x in sizes)):
        raise UsageError(
            f"--features cannot read {entry!r}. Write NAME, NAME:TYPE, NAME:TYPE[28x28] or "
            f"NAME:int[?], with a type out of {', '.join(KINDS)}."
        )
    is_stated = shape is not None and not is_padded
    return name, _Stated(kind, list(map(int, sizes)) if is_stated else None, is_padded)


def _useful(fields: dict[str, Field], sample: list[FeatureMap], source: str) -> list[str]:
    """Returns the features to learn from by default, and warns of those that it leaves out."""
    notes = image_metadata.names_in(fields, sample, source)
    names = [name for name in fields if name not in notes]
    texts = [name for name in names if fields[name].kind == "string"]
    rare = [
        name
        for name in names
        if not fields[name].is_padded and 2 * sum(name in x for x in sample) < len(sample)
    ]
    empty = [name for name in names if fields[name].steps_of and not _steps(name, sample)]
    useful = [name for name in names if name not in texts + rare + empty]
    advice = (
        "Name what bytes hold in --features, as in NAME:pixels[28x28x1] or NAME:raw_float32[64]."
    )
    if not useful:
        raise UsageError(
            f"The features of {source} are no numbers or images: {listing(fields)}. {advice}"
        )
    if texts:
        warn(f"Leaving out the text or bytes in {source}: {listing(texts)}. {advice}")
    if rare:
        warn(f"Leaving out what most records of {source} lack: {listing(rare)}.")
    if empty:
        warn(f"Leaving out the lists of {source} that have no steps: {listing(empty)}.")
    return useful


def _warn_of_padded_lengths(fields: Iterable[Field], settings: Settings, source: str) -> None:
    """Says to which length the lists are padded, unless the user chose it."""
    lengths = {field.name: field.shape[0] for field in fields if field.steps_of}
    if lengths and not settings.sequence_length:
        longest = ", ".join(f"{name!r} to {length:,}" for name, length in lengths.items())
        warn(
            f"Padding the lists of {source} to the most steps found: {longest}. "
            "--sequence-length sets another number."
        )


def _steps(name: str, sample: list[FeatureMap]) -> list[Any]:
    """Returns the steps of this list in all of the sample."""
    lists = (features[name] for features in sample if name in features)
    return [step for each in filter(feature_lists.is_list, lists) for step in each.feature]


def _list_field(
    name: str,
    spec: _Stated,
    sample: list[FeatureMap],
    settings: Settings,
    fitter: Fitter,
    is_label: bool,
) -> Field:
    """Returns the field of a SequenceExample's list.

    A step is read like a feature of its own, so a stated shape is that of one step.
    """
    having = [x for x in sample if name in x and feature_lists.is_list(x[name])]
    steps = _steps(name, having)
    sampled_steps = steps[:: 1 + len(steps) // _SAMPLED_STEPS]
    one = _field(
        name,
        spec._replace(is_padded=False),
        [{name: step} for step in sampled_steps] or [{}],
        dataclasses.replace(settings, sequence_length=None),
        fitter,
        is_label,
    )
    widths = {len(feature_lists.values_of(step)) for step in steps}
    pads_steps = one.kind in LISTS and spec.shape is None and len(widths) > 1
    length = settings.sequence_length or max(1, *(len(x[name].feature) for x in having))
    return dataclasses.replace(
        one,
        shape=[length, *([max(widths)] if pads_steps else one.shape)],
        is_padded=True,
        steps_of=feature_lists.stored_name(name, having[0]),
        pads_steps=pads_steps,
    )


def _field(
    name: str,
    spec: _Stated,
    sample: list[FeatureMap],
    settings: Settings,
    fitter: Fitter,
    is_label: bool,
) -> Field:
    """Returns the field of a plain feature. What `spec` leaves open comes from the sample."""
    present = [features for features in sample if name in features]
    stored = _most_common(filter(None, (x[name].WhichOneof("kind") for x in present)), "float_list")
    lists = [getattr(features[name], stored).value for features in present]
    contents = [values[0] for values in lists if stored == "bytes_list" and len(values) == 1]
    shape_features = _shape_features(name, present) if contents else []
    kind = spec.kind or next(kind for kind in LISTS if LISTS[kind] == stored)
    if not spec.kind and contents:
        if 2 * sum(map(headers.is_image, contents)) >= len(contents):
            kind = "mask" if is_label else "image"
        elif shape_features:
            kind = "pixels"

    if kind in ("image", "mask"):
        fit = fitter.masks if kind == "mask" else fitter.images
        size = image_size_of(spec.shape) if spec.shape else settings.image_size
        form = fit(contents, size)
        return Field(
            name,
            kind,
            form.shape,
            resizes=form.resizes,
            is_binary=form.is_binary,
            reading=form.reading,
        )
    if kind not in LISTS:
        return _raw_field(name, kind, spec.shape, present, shape_features, settings)
    if spec.shape is not None:
        return Field(name, kind, spec.shape)
    lengths = [len(values) for values in lists] + [0] * (len(sample) - len(present))
    varies = len(set(lengths)) > 1 and max(lengths) > 1
    if spec.is_padded and not settings.sequence_length:
        raise UsageError(f"{name}:{kind}[?] needs a --sequence-length to be padded to.")
    if settings.sequence_length and (spec.is_padded or varies):
        return Field(name, kind, [settings.sequence_length], is_padded=True)
    length = _most_common(filter(None, lengths), 1)
    return Field(name, kind, [] if length == 1 else [length])


def _raw_field(
    name: str,
    kind: str,
    shape: list[int] | None,
    present: list[FeatureMap],
    shape_features: list[str],
    settings: Settings,
) -> Field:
    """Returns the field of bytes that hold an array: pixels, or numbers of a stated type."""
    if shape is None and kind == "pixels" and shape_features:
        shapes = (tuple(_pixel_shape(x, name, shape_features) or ()) for x in present)
        shape = list(_most_common(filter(None, shapes), ()))
    if not shape:
        raise UsageError(f"--features must give the shape of {name!r}, as in {name}:{kind}[28x28].")
    if kind != "pixels":
        return Field(name, kind, shape)
    if len(shape) == 2:
        shape = [*shape, 1]
    if settings.image_size and settings.image_size[:2] != shape[:2] and not shape_features:
        raise UsageError(f"--image-size cannot resize {name!r}, as no record states its shape.")
    if settings.image_size and shape_features:
        shape = [*settings.image_size[:2], *shape[2:]]
    resizes = bool(settings.image_size and shape_features)
    return Field(name, kind, shape, resizes=resizes, shape_features=shape_features)


def _shape_features(name: str, present: list[FeatureMap]) -> list[str]:
    """Returns the features that state the shape of these bytes, if there are such."""
    for prefix in (f"{name.rpartition('/')[0]}/", f"{name}/", f"{name}_", "image/", "image_", ""):
        for names in ([f"{prefix}shape"], [f"{prefix}height", f"{prefix}width"]):
            if 2 * sum(bool(_pixel_shape(x, name, names)) for x in present) >= len(present):
                return names
    return []


def _pixel_shape(features: FeatureMap, name: str, shape_features: list[str]) -> list[int] | None:
    """Returns the shape that these features state for the bytes, if it fits their length."""
    shape, values = stated_shape(features, shape_features), features[name].bytes_list.value
    if len(shape) not in (2, 3) or min(shape) < 1 or len(values) != 1:
        return None
    if len(shape) == 2:
        channels = len(values[0]) // math.prod(shape)
        shape.append(channels if channels in (1, 3) else 0)  # Four could be one float32.
    return shape if 0 < math.prod(shape) == len(values[0]) else None


def _most_common(values: Iterable[Any], default: Any) -> Any:
    counts = collections.Counter(values).most_common(1)
    return counts[0][0] if counts else default
