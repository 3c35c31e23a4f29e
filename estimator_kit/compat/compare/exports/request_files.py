"""Reads the user's requests for an export: JSON as servers take it, arrays, or records."""

from __future__ import annotations

import base64
import json
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf

_UNNAMED = ""


def read(path: str, signature: str, inputs: dict[str, Any]) -> dict[str, Any] | None:
    """Returns the file's values for a signature's inputs, or None if it is not for that signature.

    Raises ValueError for a file that cannot be read.
    """
    try:
        meant_for, columns = _columns(path)
    except (ValueError, KeyError, TypeError, OSError, tf.errors.OpError) as error:
        raise ValueError(
            f"{path} cannot be read ({type(error).__name__}: {error}). Give JSON with "
            '"instances" or "inputs", one JSON instance on each line, .npz or .tfrecord.'
        ) from None
    if meant_for not in (None, signature):
        return None
    if _UNNAMED in columns and len(inputs) == 1:
        columns = dict.fromkeys(inputs, columns[_UNNAMED])
    if not columns.keys() >= inputs.keys():
        return None
    try:
        return {name: _as_array(columns[name], tensor) for name, tensor in inputs.items()}
    except (ValueError, TypeError):  # Another signature may take them.
        return None


def _columns(path: str) -> tuple[str | None, dict[str, Any]]:
    """Returns the signature that the file names, if any, and each input's values."""
    if path.lower().endswith(".npz"):
        with np.load(path) as stored:
            return None, {name: stored[name].tolist() for name in stored}
    if path.lower().endswith((".tfrecord", ".tfrecords")):
        return None, {_UNNAMED: list(tf.python_io.tf_record_iterator(path))}
    with open(path, "rb") as file:
        text = file.read().decode("utf-8-sig")
    try:
        body = json.loads(text, object_hook=_decoded)
    except ValueError:
        lines = [line for line in text.splitlines() if line.strip()]
        body = [json.loads(line, object_hook=_decoded) for line in lines]
    if isinstance(body, list):
        body = {"instances": body}
    elif not isinstance(body, dict) or not body.keys() & {"instances", "inputs"}:
        body = {"instances": [body]}
    columns = body.get("inputs", body.get("instances"))
    if not columns:
        raise ValueError("it has no request")
    if "inputs" not in body and isinstance(columns[0], dict):
        columns = {name: [row[name] for row in columns] for name in columns[0]}
    return body.get("signature_name"), columns if isinstance(columns, dict) else {_UNNAMED: columns}


def _decoded(item: dict[str, Any]) -> Any:
    return base64.b64decode(item["b64"]) if item.keys() == {"b64"} else item


def _as_array(values: Any, tensor: Any) -> Any:
    if tensor.dtype != tf.string:
        return np.array(values, tensor.dtype.as_numpy_dtype)
    texts = np.array(values, object)
    encoded = [tf.compat.as_bytes(text) for text in texts.ravel()]
    return np.array(encoded, object).reshape(texts.shape)
