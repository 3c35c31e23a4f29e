"""TensorFlow Serving's rules for `:predict`, from its REST API's page and its `json_tensor.cc`."""

import base64
import json

import numpy as np
import tensorflow.compat.v1 as tf

_INTEGERS = (tf.int8, tf.uint8, tf.int16, tf.int32, tf.uint32, tf.int64, tf.uint64)
_DIGITS = {tf.float32: 24, tf.float64: 53}


class BadRequest(Exception):
    """What the server would answer with an error."""


def require(condition, problem):
    if not condition:
        raise BadRequest(problem)


def post(export, body):
    """Returns the response to a request, as the server's JSON would read."""
    request = json.loads(body)  # Like the server's parser, it takes NaN and Infinity.
    require(("instances" in request) != ("inputs" in request), "one of instances and inputs")
    with tf.Graph().as_default(), tf.Session() as session:
        signatures = tf.saved_model.load(session, ["serve"], export).signature_def
        name = request.get("signature_name", "serving_default")
        require(name in signatures, "no such signature")
        inputs, outputs = signatures[name].inputs, signatures[name].outputs
        is_rows = "instances" in request
        columns = _of_rows(request, set(inputs)) if is_rows else _of_columns(request, set(inputs))
        feeds = {x.name: _tensor(columns[k], tf.as_dtype(x.dtype)) for k, x in inputs.items()}
        results = session.run({key: each.name for key, each in outputs.items()}, feeds)
    values = {key: _json(key, value) for key, value in results.items()}
    if not is_rows:
        return {"outputs": _bare_if_alone(values)}
    sizes = {np.shape(value)[:1] for value in results.values()}
    require(len(sizes) == 1 and sizes != {()}, "the outputs differ in dimension 0")
    rows = zip(*values.values(), strict=True)
    return {"predictions": [_bare_if_alone(dict(zip(values, row, strict=True))) for row in rows]}


def _is_named(value):
    return isinstance(value, dict) and list(value) != ["b64"]


def _of_rows(request, names):
    rows = request["instances"]
    require(isinstance(rows, list) and rows, "no instances")
    if not any(map(_is_named, rows)):
        require(len(names) == 1, "several inputs need names")
        return dict.fromkeys(names, rows)
    require(all(_is_named(row) and row.keys() == names for row in rows), "keys must be equal")
    return {name: [row[name] for row in rows] for name in names}


def _of_columns(request, names):
    columns = request["inputs"]
    if not _is_named(columns):
        require(len(names) == 1, "several inputs need names")
        return dict.fromkeys(names, columns)
    require(columns.keys() >= names, "missing named input")
    return columns


def _tensor(value, dtype):
    """The nesting alone gives the shape."""
    if not isinstance(value, list):
        return np.array(_scalar(value, dtype), dtype.as_numpy_dtype)
    parts = [_tensor(each, dtype) for each in value]
    require(len({part.shape for part in parts}) == 1, "lists of unequal size")
    return np.stack(parts)


def _scalar(value, dtype):
    if dtype == tf.string:
        if isinstance(value, dict) and not _is_named(value):
            return base64.b64decode(value["b64"], validate=True)
        require(isinstance(value, str), "not of expected type")
        return value.encode()
    if dtype in _DIGITS:
        require(type(value) in (int, float), "not of expected type")
        require(type(value) is float or abs(value) < 2 ** _DIGITS[dtype], "loss of precision")
    else:
        require(dtype == tf.bool or dtype in _INTEGERS, "unsupported type")
        require(type(value) is (bool if dtype == tf.bool else int), "not of expected type")
    return value


def _json(name, value):
    array = np.asarray(value, object if isinstance(value, bytes) else None)
    if array.dtype != object:
        require(tf.as_dtype(array.dtype) in (tf.bool, *_INTEGERS, *_DIGITS), "unsupported type")
        return array.tolist()

    def text(content):
        if name.endswith("_bytes"):
            return {"b64": base64.b64encode(content).decode()}
        return content.decode()

    return np.array([text(each) for each in array.flat], object).reshape(array.shape).tolist()


def _bare_if_alone(named):
    return named if len(named) > 1 else next(iter(named.values()))
