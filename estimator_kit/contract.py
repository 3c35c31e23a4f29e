"""What the driver and the two builder packages agree on. Imports no TensorFlow."""

import contextvars
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

ModelFn = Callable[..., Any]
InputFn = Callable[..., Any]
Report = Callable[[int, Mapping[str, float]], None]

MASK_KEY = "is_real_example"
"""The feature that is 1.0 for an example and 0.0 for a row that only pads the batch."""

INPUTS_KEY = "inputs"
"""The name given to features that are one tensor rather than a dict."""

LOG_EVERY_PARAM = "log_every_steps"

claim_report: contextvars.ContextVar[Callable[[], Report] | None] = contextvars.ContextVar(
    "claim_report", default=None
)
"""Set while the driver trains. A model_fn that logs its own scalars calls it to get the display."""

_INFEED_DTYPES = (
    "bool", "int8", "uint8", "int32", "uint32", "int64", "bfloat16", "float32", "complex64",
)  # fmt: skip


class UsageError(ValueError):
    """A mistake in flags, data or arguments. The message names the cause and the fix."""


def call_with_accepted(function: Callable[..., Any], *args: Any, **offered: Any) -> Any:
    """Calls `function` with those of the offered arguments that it names, as Estimator does."""
    named = inspect.signature(function).parameters.keys() - getattr(function, "keywords", {}).keys()
    return function(*args, **{name: value for name, value in offered.items() if name in named})


def check_signature(function: Any, role: str, positional: int, offered: Sequence[str]) -> None:
    """Refuses a function that `call_with_accepted` could not call."""
    try:
        signature = inspect.signature(function)
        named = dict.fromkeys(name for name in offered if name in signature.parameters)
        signature.bind(*[None] * positional, **named)
    except TypeError as error:
        first = "the features, then " if positional else ""
        takes = f"{first}any of {', '.join(offered)}" if offered else "no arguments"
        raise UsageError(
            f"Cannot call {name_of(function)} as {role}: {error}. It should take {takes}."
        ) from None


def name_of(function: Callable[..., Any]) -> str:
    function = getattr(function, "func", function)  # A partial has no name of its own.
    return getattr(function, "__name__", type(function).__name__)


def format_scalars(scalars: Mapping[str, Any]) -> str:
    return ", ".join(
        f"{name} {value:.5g}" if isinstance(value, float) else f"{name} {value}"
        for name, value in scalars.items()
    )


def split_mask(features: Any) -> tuple[Any, Any]:
    """Returns the features, unwrapped if "inputs" is the only one, and the mask or None."""
    if not isinstance(features, Mapping):
        return features, None
    rest = {name: value for name, value in features.items() if name != MASK_KEY}
    return rest[INPUTS_KEY] if list(rest) == [INPUTS_KEY] else rest, features.get(MASK_KEY)


def named_tensors(structure: Any, name: str) -> Iterator[tuple[str, Any]]:
    """Yields each leaf of nested dicts and sequences with a name such as `features['age']`."""
    if isinstance(structure, Mapping):
        for key, value in structure.items():
            yield from named_tensors(value, f"{name}[{key!r}]")
    elif isinstance(structure, tuple | list):
        for index, value in enumerate(structure):
            yield from named_tensors(value, f"{name}[{index}]")
    elif structure is not None:
        yield name, structure


def check_infeed(features: Any, labels: Any) -> None:
    """Refuses tensors, or their specs, that could not be fed to a TPU."""
    for name, tensor in (*named_tensors(features, "features"), *named_tensors(labels, "labels")):
        kind = type(tensor).__name__
        if kind.startswith(("Sparse", "Ragged")):
            raise UsageError(
                f"{name} is a {kind}, and a TPU takes dense tensors only. "
                "Pad it to a fixed size in the input_fn."
            )
        if tensor.dtype.name not in _INFEED_DTYPES:
            raise UsageError(
                f"{name} has dtype {tensor.dtype.name}, which a TPU cannot take. "
                f"Drop it in the input_fn, or convert it to one of {', '.join(_INFEED_DTYPES)}."
            )
        if not tensor.shape.is_fully_defined():
            raise UsageError(_explain_unknown_shape(name, tensor.shape))


def _explain_unknown_shape(name: str, shape: Any) -> str:
    if shape.rank is None:
        return f"{name} has an unknown rank, and a TPU needs static shapes. Use tf.ensure_shape."
    dimension = shape.as_list().index(None)
    fix = (
        "Batch with drop_remainder=True, or use input_fns.set_static_shapes."
        if dimension == 0
        else "Pad or crop it to a fixed size, or state its size with tf.ensure_shape."
    )
    return (
        f"Dimension {dimension} of {name} is unknown (shape {shape}), "
        f"and a TPU needs static shapes. {fix}"
    )
