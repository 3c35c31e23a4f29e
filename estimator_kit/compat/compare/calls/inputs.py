"""Reads the script's input: its first batches in full, and of the rest their number and totals."""

from __future__ import annotations

import time
import zlib
from typing import Any, Mapping

import numpy as np
import tensorflow.compat.v1 as tf

from .. import arrays, distances
from ..record import Call, dtype_and_shape

_SHARE_OF_PATIENCE = 0.05
"""For reading an input where something else is likely to end the call first."""
_MOST_ENDLESS_BATCHES = 250
_PRIME = 65521


class Input:
    """The tensors that one side's input_fn has made, and what they have given so far."""

    def __init__(self, call: Call, session: Any, device: Any) -> None:
        self._call = call
        self._session = session
        self._tensors = device.own_tensors
        self._batches_per_step = device.batches_per_step
        self._totals: dict[str, float] = {}
        self.facts: dict[str, Any] = {
            "tensors": {name: dtype_and_shape(x) for name, x in self._tensors.items()},
            "stages": device.stages,
            "stored": 0,
            "count": 0,
            "has_ended": False,
            "is_endless": _is_endless(device.stages, self._tensors),
            "totals": self._totals,
        }
        call.facts["input"] = self.facts

    def for_a_step(self, feeds: Mapping[Any, Any], is_measured: bool) -> list[dict[str, Any]]:
        """Returns the next step's batches, or none at the input's end.

        For a measured step it stores this side's own, and returns the old side's if they fit.
        """
        found = []
        for _ in range(self._batches_per_step):
            batch = self._next(feeds)
            if is_measured:
                name = f"input-{self.facts['stored'] + 1}"
                old = None if self._call.is_old else self._call.read_old(name)
                if batch is not None:
                    self._call.write(name, batch)
                if old is not None and self._fits(old):
                    batch = old
                if batch is not None:
                    self.facts["stored"] += 1
            if batch is not None:
                found.append(batch)
        return found

    def count(self, feeds: Mapping[Any, Any], steps: int | None) -> int | None:
        """Reads on until the input ends, or has enough for `steps`, or takes too long.

        Returns the steps that it holds, if it has ended. The new side reads as far as the old.
        """
        most = float("inf") if steps is None else steps * self._batches_per_step
        is_likely_to_end = steps is None and not self.facts["is_endless"]
        seconds = self._call.settings.patience * (1 if is_likely_to_end else _SHARE_OF_PATIENCE)
        old = self._call.old_facts.get("input")
        if old and not self._call.is_old:
            most, seconds = old["count"] + old["has_ended"], float("inf")
        elif self.facts["is_endless"]:
            most = min(most, _MOST_ENDLESS_BATCHES)
        began = time.monotonic()
        while self.facts["count"] < most and time.monotonic() - began < seconds:
            if self._next(feeds) is None:
                return self.facts["count"] // self._batches_per_step
        return None

    def _next(self, feeds: Mapping[Any, Any]) -> dict[str, Any] | None:
        if self.facts["has_ended"]:
            return None
        try:
            fetched = self._session.run(self._tensors, feeds)
        except tf.errors.OutOfRangeError:
            self.facts["has_ended"] = True
            return None
        batch = {name: arrays.as_array(value) for name, value in fetched.items()}
        self.facts["count"] += 1
        for name, array in batch.items():
            self._totals[name] = self._totals.get(name, 0.0) + _total(array, self.facts["count"])
        return batch

    def _fits(self, batch: Mapping[str, Any]) -> bool:
        return batch.keys() == self._tensors.keys() and all(
            tensor.shape.is_compatible_with(batch[name].shape)
            and (tensor.dtype == tf.string) == arrays.is_text(batch[name])
            for name, tensor in self._tensors.items()
        )


def _total(array: Any, batch_number: int) -> float:
    """Returns a sum that changes with each value's sign and place. No term is negative."""
    values = array.ravel()
    if arrays.is_text(values):
        terms = np.array([zlib.crc32(text) % _PRIME for text in values])
    elif distances.is_exact(values):
        terms = values.astype(np.int64) % _PRIME
    else:
        terms = np.where(np.isfinite(values), 2 * np.abs(values) + values.real, 0)
    factors = np.resize(np.roll(np.arange(1, 8, dtype=np.float32), batch_number), terms.size)
    return float((terms * factors).sum(dtype=np.float64))


def _is_endless(stages: list[list[Any]], tensors: Mapping[str, Any]) -> bool:
    """Returns whether the input repeats forever, or is made of constants."""
    if all(tensor.op.type == "Const" for tensor in tensors.values()):
        return True
    forever = [index for index, stage in enumerate(stages) if stage == ["repeat", -1]]
    return bool(forever) and all(kind != "take" for kind, _ in stages[forever[-1] :])
