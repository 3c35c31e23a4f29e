"""The way into an export: what a source takes raw, and the steps from there to the model."""

from collections.abc import Mapping

import tensorflow as tf

from estimator_kit.contract import receivers
from estimator_kit.contract.calling import name_of
from estimator_kit.contract.keys import LOSS_KEYS
from estimator_kit.contract.serving import Serving
from input_fns import pipeline
from input_fns.base.data_source import LABELS, Columns, Source
from input_fns.order import Share
from input_fns.preprocess import Preprocess


def serving_for(source: Source, preprocess: Preprocess | None) -> Serving:
    """Returns the raw inputs of the source's export, with `preprocess` added to their way in."""
    with tf.Graph().as_default():
        batches = pipeline.batches_in_order(source, Share(1))
        specs = pipeline.decoded(source, batches, 1, None, source.finish).element_spec
    labels = specs.get(LABELS)
    label = None if labels is None else tf.TensorSpec(labels.shape[1:], labels.dtype)
    raw = source.served(
        {
            name: tf.TensorSpec([None, *spec.shape[1:]], spec.dtype)
            for name, spec in specs.items()
            if name not in (*LOSS_KEYS, LABELS)
        }
    )

    def features(values: Mapping[str, tf.Tensor]) -> Columns:
        encoded = raw.features(values)
        ready = preprocess.on_batch(encoded, label) if preprocess else encoded
        kept = {name: value for name, value in ready.items() if name not in LOSS_KEYS}
        return receivers.with_mask(pipeline.narrowed(kept))

    # A function of the labels may have renumbered them.
    may_renumber = preprocess is not None and preprocess.takes_labels
    classes = None if may_renumber else source.fitted_state.classes_as_read
    recipe = list(raw.recipe)
    if preprocess:
        does = "Apply this function of yours to each example, as outside training."
        recipe.append(
            {"step": "preprocess", "does": does, "function": name_of(preprocess.function)}
        )
    return raw._replace(features=features, classes=classes, recipe=recipe)
