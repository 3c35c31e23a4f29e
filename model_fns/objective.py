"""What a model learns: one head, or a head and a weight for each of several labels."""

import dataclasses
import math
import numbers
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import tensorflow as tf

from estimator_kit.compat.model import label_scales
from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.wording import listing
from model_fns import weighting
from model_fns.heads import base
from model_fns.heads.base import Head, Tensors
from model_fns.heads.regression import Regression

_HEAD_MEMBERS = ("num_outputs", "predictions", "losses", "weights", "sums", "metrics")
_LOSS, _WEIGHT = "own_loss", "own_weight"


class Batch(NamedTuple):
    """A batch to train or evaluate on."""

    inputs: Any
    """The features that the network takes."""
    labels: Any
    weights: list[tf.Tensor]
    """How much each loss counts, with one tensor for each task."""


class Task(NamedTuple):
    """One label, with its head and the factor of its loss."""

    label: str | None
    """None for a lone head, which gets the outputs and the labels whole."""
    head: Head
    weight: float = 1.0

    @property
    def loss_unit(self) -> float:
        """What its loss is multiplied by when it is reported."""
        return self.head.loss_unit if isinstance(self.head, Regression) else 1.0

    def named(self, values: Tensors) -> dict[str, tf.Tensor]:
        """Returns the values with `LABEL/` before their names, unless the head is the only one."""
        prefix = "" if self.label is None else f"{self.label}/"
        return {prefix + name: value for name, value in values.items()}


@dataclasses.dataclass(frozen=True)
class Objective:
    """Offers a head's methods for all of a model's tasks together.

    Each list that its methods take or return has one item for each task.
    """

    tasks: tuple[Task, ...]

    @classmethod
    def from_heads(cls, heads: Any, weights: Mapping[str, float] | None) -> "Objective":
        """Checks a head, or a dict of heads and their weights, and makes the tasks."""
        if not isinstance(heads, Mapping):
            if weights:
                raise UsageError("head_weights is for a dict of heads, one a label. Leave it out.")
            return cls((Task(None, _checked(heads)),))
        if not heads or not all(isinstance(label, str) for label in heads):
            raise UsageError(f"A dict of heads needs labels' names as keys, not {list(heads)}.")
        factors = _factors(list(heads), {} if weights is None else weights)
        tasks = [Task(label, _checked(head), factors[label]) for label, head in heads.items()]
        return cls(tuple(tasks))

    @property
    def num_outputs(self) -> int:
        """How many outputs the heads need together."""
        return sum(task.head.num_outputs for task in self.tasks)

    def check_label(self, label: int, place: str, name: str | None) -> None:
        """Raises UsageError unless the head of the label `name` can use this value."""
        for task in self.tasks:
            # A head need not derive from `Head`.
            if task.label == name and hasattr(task.head, "check_label"):
                task.head.check_label(label, place if name is None else f"{place} ({name!r})")

    def weights(self, features: Any, labels: Any) -> list[tf.Tensor]:
        """Returns how much each loss counts, by its head, its example's weight and the padding."""
        pairs = zip(self.tasks, self._labels(labels), strict=True)
        return [weighting.loss_weights(task.head, features, own) for task, own in pairs]

    def loss_sums(self, outputs: Any, labels: Any, weights: list[tf.Tensor]) -> list[tf.Tensor]:
        """Returns the weighted sum of each task's losses."""
        by_task = self._by_task(outputs, labels, weights)
        return [weighting.loss_sum(task.head, *tensors) for task, tensors in by_task]

    def total(self, losses: list[tf.Tensor]) -> tf.Tensor:
        """Returns the sum of the tasks' losses, each times its task's weight."""
        pairs = zip(self.tasks, losses, strict=True)
        first, *others = (loss if task.weight == 1 else task.weight * loss for task, loss in pairs)
        return sum(others, first)

    def reported(self, total: tf.Tensor) -> tf.Tensor:
        """Returns the loss that training minimizes in the labels' units, if there is one head."""
        unit = self.tasks[0].loss_unit
        return total * unit if self._has_one_head and unit != 1 else total

    def scaled_as_in(self, model_dir: str | None) -> "Objective":
        """Gives each regression head without a scale that of the checkpoints in a folder."""

        def lacks_scale(task: Task) -> bool:
            return isinstance(task.head, Regression) and not task.head.is_scaled

        if not model_dir or not any(map(lacks_scale, self.tasks)):
            return self
        scales = label_scales.in_model_dir(model_dir, self._names)
        tasks = []
        for task in self.tasks:
            head: Any = task.head
            if lacks_scale(task) and (scale := scales.get(task.label or "")):
                head = dataclasses.replace(head, mean=scale.mean, deviation=scale.deviation)
            tasks.append(task._replace(head=head))
        return Objective(tuple(tasks))

    def in_label_units(self, outputs: Any) -> Any:
        """Returns the network's outputs, with those for scaled quantities as they are predicted."""
        if not any(isinstance(x.head, Regression) and x.head.is_scaled for x in self.tasks):
            return outputs
        parts, variables = {}, label_scales.variable_names(self._names).values()
        for task, own, name in zip(self.tasks, self._outputs(outputs), variables, strict=True):
            head = task.head
            parts[task.label] = (
                head.in_label_units(own, name) if isinstance(head, Regression) else own
            )
        if isinstance(outputs, Mapping):
            return {**outputs, **parts}
        return tf.concat(list(parts.values()), axis=-1)

    def predictions(self, outputs: Any) -> dict[str, tf.Tensor]:
        """Returns the predictions of all heads in one dict."""
        found: dict[str, tf.Tensor] = {}
        for task, own in zip(self.tasks, self._outputs(outputs), strict=True):
            found |= task.named(task.head.predictions(own))
        return found

    def sums(self, outputs: Any, labels: Any, weights: list[tf.Tensor]) -> dict[str, tf.Tensor]:
        """Returns a batch's sums for `metrics`. With several heads, each one's loss is too."""
        if self._has_one_head:
            return dict(self.tasks[0].head.sums(outputs, labels, weights[0]))
        found: dict[str, tf.Tensor] = {}
        for number, (task, tensors) in enumerate(self._by_task(outputs, labels, weights)):
            loss = {
                _LOSS: weighting.loss_sum(task.head, *tensors),
                _WEIGHT: tf.reduce_sum(weights[number]),
            }
            sums = {**task.head.sums(*tensors), **loss}
            # These keys name variables, and a label's name may hold characters that those cannot.
            found |= {f"{number}/{name}": value for name, value in sums.items()}
        return found

    def metrics(self, totals: Tensors) -> dict[str, tf.Tensor]:
        """Turns the added-up `sums` into the metrics of all heads."""
        if self._has_one_head:
            return dict(self.tasks[0].head.metrics(totals))
        found: dict[str, tf.Tensor] = {}
        for number, task in enumerate(self.tasks):
            prefix = f"{number}/"
            own = {k.removeprefix(prefix): x for k, x in totals.items() if k.startswith(prefix)}
            loss = base.ratio(own.pop(_LOSS), own.pop(_WEIGHT)) * task.loss_unit
            found |= task.named({"loss": loss, **task.head.metrics(own)})
        return found

    @property
    def _names(self) -> list[str]:
        return [task.label or "" for task in self.tasks]

    @property
    def _has_one_head(self) -> bool:
        return self.tasks[0].label is None

    def _by_task(self, outputs: Any, labels: Any, weights: Any) -> Iterator[tuple[Task, Any]]:
        """Pairs each task with its own (outputs, labels, weights)."""
        parts = zip(self._outputs(outputs), self._labels(labels), weights, strict=True)
        return zip(self.tasks, parts, strict=True)

    def _labels(self, labels: Any) -> list[Any]:
        if self._has_one_head:
            return [labels]
        return self._by_label(labels, "The labels", "Name them in --label-column or the input_fn.")

    def _outputs(self, outputs: Any) -> list[Any]:
        """Returns each task's outputs: from a dict, or by splitting the last axis."""
        if self._has_one_head:
            return [outputs]
        if isinstance(outputs, Mapping):
            return self._by_label(outputs, "The network's outputs", "Return one for each head.")
        described = f"{self.num_outputs} outputs for its heads, or a dict with those of each label"
        rank = outputs.shape.rank if tf.is_tensor(outputs) else None
        leading_axes = [None] * (rank - 1) if rank else [None]
        base.checked_outputs(outputs, [*leading_axes, self.num_outputs], described)
        if op := base.final_activation(outputs):
            raise UsageError(
                f"The network ends in one {op.type.lower()} over the outputs of all heads. Remove "
                "it, or return a dict with the outputs of each label."
            )
        return tf.split(outputs, [task.head.num_outputs for task in self.tasks], axis=-1)

    def _by_label(self, values: Any, what: str, fix: str) -> list[Any]:
        names = [task.label for task in self.tasks]
        if not isinstance(values, Mapping) or not set(names) <= set(values):
            found = listing(values) if isinstance(values, Mapping) else "no dict"
            raise UsageError(f"{what} are {found}, but the heads are for {listing(names)}. {fix}")
        return [values[name] for name in names]


def _checked(head: Any) -> Head:
    if isinstance(head, type) or not all(hasattr(head, name) for name in _HEAD_MEMBERS):
        raise UsageError(
            f"{head!r} is no head. Give one such as model_fns.Classification(10), or an instance "
            "of your own subclass of model_fns.Head."
        )
    return head


def _factors(labels: list[str], weights: Any) -> dict[str, float]:
    """Checks `head_weights`, and returns a factor for every label."""
    if not isinstance(weights, Mapping):
        raise UsageError(f"head_weights is a dict such as {{{labels[0]!r}: 0.5}}, not {weights!r}.")
    if unknown := [name for name in weights if name not in labels]:
        raise UsageError(f"The head weights name {listing(unknown)}. Use {listing(labels)}.")
    factors = {label: weights.get(label, 1.0) for label in labels}
    are_valid = all(
        isinstance(x, numbers.Real) and 0 <= float(x) < math.inf for x in factors.values()
    )
    if not are_valid or not any(factors.values()):
        raise UsageError(f"The head weights must be 0 or more, and not all 0, not {factors}.")
    return {label: float(factor) for label, factor in factors.items()}
