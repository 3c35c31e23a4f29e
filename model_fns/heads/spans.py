"""Counts the spans that tags such as `B-PER` mark, with static shapes.

The rules are those of the CoNLL evaluation. A span is right only if its type and both of its ends
are, and an `I-` tag that continues nothing begins a span.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

import tensorflow as tf

from model_fns import shapes
from model_fns.heads.base import Tensors, ratio, weighted_sum

_TAG = re.compile(r"([BIESLU])(?:[-_](.+))?", re.IGNORECASE)
_OUTSIDE = -1


class _Spans(NamedTuple):
    """Each position's type of span, and whether a span starts or ends there."""

    types: tf.Tensor
    starts: tf.Tensor
    ends: tf.Tensor


class Scheme(NamedTuple):
    """For each tag, the number of its type, and whether it must open or close a span."""

    types: list[int]
    opens: list[bool]
    closes: list[bool]

    @classmethod
    def of(cls, tags: Sequence[str], size: int) -> "Scheme | None":
        """Reads tags in BIO, BIOES or BILOU. Returns None for others, such as parts of speech."""
        matches = [_TAG.fullmatch(tag) for tag in tags]
        others = {tag.upper() for tag, match in zip(tags, matches, strict=True) if not match}
        if not any(matches) or others - {"O"}:
            return None
        matches += [None] * (size - len(tags))
        names = sorted({match[2] or "" for match in matches if match})
        letters = [match[1].upper() if match else "O" for match in matches]
        return cls(
            [names.index(match[2] or "") if match else _OUTSIDE for match in matches],
            [letter in "BSU" for letter in letters],
            [letter in "ESLU" for letter in letters],
        )

    def sums(self, predicted: tf.Tensor, actual: tf.Tensor, weights: tf.Tensor) -> Tensors:
        """Returns the weight of the spans that are predicted, labelled, and both."""
        # The tokens that count move to the front, so that a span runs across the others.
        length = shapes.size(weights, 1)
        ranks = tf.where(weights > 0, length, 0) - tf.range(length)
        order = tf.math.top_k(ranks, length).indices
        predicted, actual, weights = (
            tf.gather(each, order, batch_dims=1) for each in (predicted, actual, weights)
        )
        found, wanted = self._spans(predicted, weights), self._spans(actual, weights)
        is_wrong = tf.reduce_any(
            [tf.not_equal(*pair) for pair in zip(found, wanted, strict=True)], 0
        )
        is_wrong &= tf.not_equal(wanted.types, _OUTSIDE)
        # Each labelled span gets a number of its own, from 1.
        numbers = tf.cumsum(tf.reshape(tf.cast(wanted.starts, tf.int32), [-1]))
        faults = tf.math.unsorted_segment_sum(
            tf.reshape(tf.cast(is_wrong, tf.int32), [-1]), numbers, shapes.size(numbers) + 1
        )
        is_right = tf.reshape(tf.equal(tf.gather(faults, numbers), 0), tf.shape(weights))
        return {
            "span_hits": weighted_sum(wanted.starts & is_right, weights),
            "spans_predicted": weighted_sum(found.starts, weights),
            "spans_actual": weighted_sum(wanted.starts, weights),
        }

    def _spans(self, ids: tf.Tensor, weights: tf.Tensor) -> _Spans:
        types = tf.where(weights > 0, tf.gather(self.types, ids), _OUTSIDE)
        is_inside = tf.not_equal(types, _OUTSIDE)
        opens, closes = tf.gather(self.opens, ids), tf.gather(self.closes, ids)
        is_border = tf.not_equal(types[:, 1:], types[:, :-1]) | opens[:, 1:] | closes[:, :-1]
        edge = tf.ones_like(is_inside[:, :1])
        return _Spans(
            types,
            is_inside & tf.concat([edge, is_border], 1),
            is_inside & tf.concat([is_border, edge], 1),
        )


def metrics(totals: Tensors) -> Tensors:
    """Turns the added-up sums of a `Scheme` into metrics, if they are among the totals."""
    if "span_hits" not in totals:
        return {}
    hits, predicted, actual = totals["span_hits"], totals["spans_predicted"], totals["spans_actual"]
    return {
        "span_precision": ratio(hits, predicted),
        "span_recall": ratio(hits, actual),
        "span_f1": ratio(2 * hits, predicted + actual),
    }
