"""Writes the public names of each `tf.contrib` family that load, to a JSON file."""

import json
import sys
import types

import tensorflow as tf


def loads(family, name):
    return getattr(getattr(family, name, None), "__name__", "") != "Removed" and hasattr(
        family, name
    )


def public(module):
    return [name for name in dir(module) if name[0] != "_" and loads(module, name)]


# `quantization` only passes TensorFlow's raw ops on.
families = {
    name: getattr(tf.contrib, name) for name in public(tf.contrib) if name != "quantization"
}
lines = [
    f"{json.dumps(name)}: {json.dumps(' '.join(public(family)))}"
    for name, family in sorted(families.items())
    if isinstance(family, types.ModuleType)
]
with open(sys.argv[1], "w") as file:
    file.write("{\n" + ",\n".join(lines) + "\n}\n")
