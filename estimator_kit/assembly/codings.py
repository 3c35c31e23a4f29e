"""Decides what a run learns about its labels: their classes' numbers, their scale and weights."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import tensorflow as tf

from estimator_kit.assembly import whole_numbers
from estimator_kit.assembly.labels import Choice, by_label
from estimator_kit.compat.model import label_scales
from estimator_kit.config import file
from estimator_kit.config.options import Options
from estimator_kit.config.options.model import BALANCED
from estimator_kit.contract import parts
from estimator_kit.contract.built import BuiltInputFn
from estimator_kit.contract.keys import DATA_FILE, DATA_FORMAT
from estimator_kit.contract.labels import LabelCoding, codings_in
from estimator_kit.filesystem import state_files
from estimator_kit.job import model_dir
from estimator_kit.storage import checkpoints

Codings = Mapping[str, LabelCoding]


def decided(
    options: Options,
    heads: Mapping[str, Choice],
    train_fn: BuiltInputFn,
    eval_fn: BuiltInputFn | None,
) -> dict[str, LabelCoding]:
    """Returns each label's classes or scale. Weights that exist already keep theirs."""
    if stored := model_dir.fitted_state_file(options.model_dir):
        return _in_file(stored)
    has_begun, found = bool(checkpoints.on_disk(options.model_dir)), {}
    path = None if has_begun else options.checkpoint
    if path and path not in ("best", "latest") and not path.isdecimal():
        path = checkpoints.from_path(path, "--checkpoint").path
        found = label_scales.in_checkpoint(path, heads)
    # A user's network may start from weights that are meant for the labels' own units.
    wanted = (
        options.model in parts.NETWORKS if options.scale_labels is None else options.scale_labels
    )
    # The model_fn itself finds the scale of a run whose `data.json` is gone.
    scales = wanted and not has_begun and not path
    earlier = options.model_dir if has_begun else path or options.init_checkpoint
    for name, choice in heads.items():
        if choice.head == "regression" and scales:
            found[name] = train_fn.label_scale(name)
        elif choice.head in ("classification", "binary"):
            values = _classes(options, name, choice, train_fn, eval_fn)
            if values and earlier:
                values = _as_numbered_in(earlier, name, values, is_own_run=has_begun)
            if values:
                found[name] = LabelCoding(values)
    return found


def with_balanced_weights(
    options: Options, codings: Codings, classes: Mapping[str, int], train_fn: BuiltInputFn
) -> Codings:
    """Adds the weights for `--class-weights=balanced`. `classes` has their count for each label."""
    if BALANCED not in map(str, options.class_weights or ()):
        return codings
    weighted = dict(codings)
    for name, size in classes.items():
        coding = codings.get(name, LabelCoding())
        if not coding.balanced_weights:
            counts = _class_counts(options, name, coding.values or range(size), train_fn)
            share = sum(counts) / max(1, sum(count > 0 for count in counts))
            weights = [share / count if count else 1.0 for count in counts]
            weighted[name] = coding._replace(balanced_weights=weights)
    return weighted


def _class_counts(
    options: Options, name: str, values: Sequence[int], train_fn: BuiltInputFn
) -> list[float]:
    labels = train_fn.example_specs()[1]
    if options.head == "classification" and labels.shape.num_elements() > 1:  # One-hot.
        return train_fn.label_scale(name).mean or []
    counts = train_fn.label_counts(name, read_all=True) or {}
    ignored = options.mask_id, options.ignore_label
    return [0 if value in ignored else counts.get(value, 0) for value in values]


def _classes(
    options: Options,
    name: str,
    choice: Choice,
    train_fn: BuiltInputFn,
    eval_fn: BuiltInputFn | None,
) -> list[int] | None:
    is_one_number = name or train_fn.example_specs()[1].shape.num_elements() == 1
    if options.preprocess or not is_one_number:  # That function may renumber them itself.
        return None
    if not (trained := whole_numbers.Values.of(train_fn, name)):
        return None
    evaluated = whole_numbers.Values.of(eval_fn, name) if eval_fn else None
    stated = 2 if choice.head == "binary" else choice.classes
    return whole_numbers.classes(trained, evaluated, stated, is_sample=bool(options.limit))


def _as_numbered_in(place: str, name: str, values: list[int], is_own_run: bool) -> list[int] | None:
    """Returns the classes as the run of some weights has numbered them, if they are its classes."""
    place = os.path.expanduser(place).rstrip("/")
    folder = place if tf.io.gfile.isdir(place) else os.path.dirname(place)
    for within in ("", "assets.extra"):
        theirs = _in_file(os.path.join(folder, within, DATA_FILE)).get(name, LabelCoding()).values
        if theirs and set(values) <= set(theirs):
            return theirs
    count = head_in(file.load_from_run(folder), name).classes
    counted_from_0 = count != len(values) if is_own_run else count == values[-1] + 1
    return None if counted_from_0 and values[0] >= 0 else values


def head_in(config: Mapping[str, Any], name: str) -> Choice:
    """Returns the head that a run's config has for a label. Its name is "" if there is none."""
    head = config.get("head") or ""
    return by_label(head).get(name) or Choice(head, config.get("num_classes"))


def _in_file(path: str) -> dict[str, LabelCoding]:
    return codings_in(state_files.read(path, DATA_FORMAT) or {})
