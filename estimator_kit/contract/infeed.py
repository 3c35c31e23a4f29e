"""What a TPU's infeed takes. Imports no TensorFlow."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from estimator_kit.contract.errors import UsageError

_INFEED_DTYPES = (
    "bool", "int8", "uint8", "int32", "uint32", "int64", "bfloat16", "float32", "complex64",
)  # fmt: skip
_NEAREST_INFEED_DTYPES = {
    "float16": "float32", "float64": "float32", "float128": "float32", "complex128": "complex64",
    "int16": "int32", "uint16": "int32", "uint64": "int64",
}  # fmt: skip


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


def infeed_dtype(name: str) -> str:
    """Returns the nearest numeric dtype that a TPU takes."""
    return _NEAREST_INFEED_DTYPES.get(name, name)


def check_example_shapes(features: Any, labels: Any, maker: str, fix: str = "") -> None:
    """Refuses a single example whose shapes are not static."""
    for name, tensor in (*named_tensors(features, "features"), *named_tensors(labels, "labels")):
        if not tensor.shape.is_fully_defined():
            raise UsageError(
                f"{maker} gives {name} the shape {tensor.shape}, and a TPU needs static shapes. "
                f"Pad or crop it, or state its size with tf.ensure_shape. {fix}".strip()
            )


class Fault(NamedTuple):
    """Something about a tensor that a TPU's infeed refuses, and what to do about it."""

    problem: str
    fix: str


def check_infeed(features: Any, labels: Any) -> None:
    """Refuses tensors, or their specs, that could not be fed to a TPU."""
    fault = next(faults(features, labels), None)
    if fault is not None:
        raise UsageError(f"{fault.problem} {fault.fix}")


def faults(features: Any, labels: Any) -> Iterator[Fault]:
    """Yields each reason why these tensors, or their specs, could not be fed to a TPU."""
    for name, tensor in (*named_tensors(features, "features"), *named_tensors(labels, "labels")):
        if not is_dense(tensor):
            yield Fault(
                f"{name} is a {type(tensor).__name__}, and a TPU takes dense tensors only.",
                "Pad it to a fixed size in the input_fn, or use input_fns.with_feature_columns.",
            )
            continue
        if tensor.dtype.name not in _INFEED_DTYPES:
            fix = f"Drop it in the input_fn, or convert it to one of {', '.join(_INFEED_DTYPES)}."
            if tensor.dtype.name == "string":
                fix += " For feature columns, input_fns.with_feature_columns does that."
            yield Fault(f"{name} has dtype {tensor.dtype.name}, which a TPU cannot take.", fix)
        yield from _unknown_dimensions(name, tensor.shape)


def is_dense(tensor: Any) -> bool:
    """Returns whether a tensor or a spec is neither sparse nor ragged."""
    return not type(tensor).__name__.startswith(("Sparse", "Ragged"))


def _unknown_dimensions(name: str, shape: Any) -> Iterator[Fault]:
    needs = "and a TPU needs static shapes."
    if shape.rank is None:
        yield Fault(f"{name} has an unknown rank, {needs}", "Use tf.ensure_shape.")
        return
    for dimension, size in enumerate(shape.as_list()):
        if size is not None:
            continue
        if dimension == 0:
            fix = "Batch with drop_remainder=True, or use input_fns.set_static_shapes."
        else:
            fix = "Pad or crop it to a fixed size, or state its size with tf.ensure_shape."
        yield Fault(f"Dimension {dimension} of {name} is unknown (shape {shape}), {needs}", fix)
