"""Finds a text's tokens among the features, and a word's outputs among the tokens'."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import tensorflow as tf

from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.keys import TOKEN_KEYS, WORD_STARTS_KEY
from estimator_kit.contract.wording import listing
from model_fns import guards, shapes
from model_fns.networks.inputs import as_dense, presence

# As `transformers` names them.
_OTHER_KEYS = ("input_ids", "attention_mask", "token_type_ids")


class Tokens(NamedTuple):
    """A batch of tokenized texts. Each tensor has a row for each text."""

    ids: tf.Tensor
    mask: tf.Tensor
    """float32, and 0 for padding."""
    segments: tf.Tensor
    word_starts: tf.Tensor | None

    @classmethod
    def from_features(cls, features: Any, network: str) -> "Tokens":
        """Takes them by BERT's names or those of `transformers`. Only the ids are needed."""
        named = features if isinstance(features, Mapping) else {TOKEN_KEYS[0]: features}
        ids, mask, segments = (
            named.get(ours, named.get(other))
            for ours, other in zip(TOKEN_KEYS, _OTHER_KEYS, strict=True)
        )
        if tf.is_tensor(ids):
            mask = presence(ids) if mask is None else mask
            ids = as_dense(ids)
        if not isinstance(ids, tf.Tensor) or not ids.dtype.is_integer or ids.shape.rank != 2:
            found = listing(features) if isinstance(features, Mapping) else "one without tokens"
            raise UsageError(
                f"{network} takes the features {listing(TOKEN_KEYS)}, not {found}. Name the "
                "table's --text-column, or give records of those ids."
            )
        ids = tf.cast(ids, tf.int32)
        if mask is None:
            mask = named.get(f"{TOKEN_KEYS[0]}_mask", tf.not_equal(ids, 0))
        return cls(
            ids,
            tf.cast(mask, tf.float32),
            tf.zeros_like(ids) if segments is None else tf.cast(segments, tf.int32),
            named.get(WORD_STARTS_KEY),
        )

    def by_word(self, outputs: tf.Tensor) -> tf.Tensor:
        """Takes each word's first token, if the features say where the words are."""
        if self.word_starts is None:
            return outputs
        # A product, as a gather's gradient has no static shape and no converter knows batch_dims.
        return tf.matmul(tf.one_hot(self.word_starts, shapes.size(self.ids, 1)), outputs)


def looked_up(table: tf.Tensor, ids: tf.Tensor, what: str) -> tf.Tensor:
    """Returns the ids' rows of a float32 table, and fails the step on an id outside it.

    A TPU's gather would take the nearest row, and say nothing.
    """
    known = tf.clip_by_value(ids, 0, table.shape[0] - 1)
    problem = f"The network knows the {what} 0 to {table.shape[0] - 1}. Use its own tokenizer."
    return guards.ones_where(tf.equal(known, ids), problem)[..., None] * tf.gather(table, known)
