"""What the three families of `tf.keras` share: the form of their tables, and Keras's session.

A paragraph of a table starts with a module of `tf.keras`, a colon and names. Each line below has
arguments, then maybe `::` and an expression with `{}` for the call. A name's first line is varied,
but only on 1.15: Keras's source has hardly changed since 2.15.
A paragraph that starts with `options:` gives values for the optional arguments that it names.
"""

import json
import re

import numpy as np
import tensorflow as tf

from tests.differential import names, observing, tables, variations

K = tf.keras.backend
_IS_1X = tf.__version__.startswith("1.")
# Those between them differ in the form of every config.
_COMPARES_CONFIGS = tf.__version__.startswith(("1.", "2.15"))


class Table:
    """The lines of a file beside this one, and the calls that they make."""

    def __init__(self, file_name, default="{}"):
        self._default = default
        self._lines, self._options = {}, {}
        for line in (tables.FOLDER / file_name).read_text(encoding="utf-8").splitlines():
            if line and line[0] not in " #":
                module, heading = line.split(":")
            elif line.startswith(" ") and module == "options":
                self._options.update(dict.fromkeys(heading.split(), line))
            elif line.startswith(" ") and (_COMPARES_CONFIGS or "config(lambda" not in line):
                for name in heading.split():
                    self._lines.setdefault(f"{module}.{name}".lstrip("."), []).append(line)

    def names(self):
        return [x for x in names.matching(r"tf\.(compat\.v1\.)?keras\..*") if self._lines_for(x)]

    def calls(self, name, accepts, **inputs):
        """Yields each line's call. `inputs` says how `variations.of_inputs` varies the first."""
        for index, line in enumerate(self._lines_for(name)):
            arguments, _, around = (each.strip() for each in line.partition("::"))
            template = (around or self._default).replace("{}", f"{name}({{}})", 1)
            call = template.replace("{}", arguments, 1)
            if index or not (_IS_1X and accepts(call)):
                yield call
            else:
                keywords = variations.options(names.look_up(name), self._options, arguments)
                yield from variations.of_arguments(
                    template, arguments, keywords, accepts, pairs=0, **inputs
                )

    def _lines_for(self, name):
        spellings = next(each for each in names.public().values() if name in each)
        short = dict.fromkeys(re.sub(r"^tf\.(compat\.v1\.)?keras\.", "", x) for x in spellings)
        return list(dict.fromkeys(line for each in short for line in self._lines.get(each, [])))


def fresh(make):
    """Returns what `make` does, with names counted from the start and with the call's session."""
    if tf.executing_eagerly():
        K.reset_uids()
    else:
        tf.compat.v1.keras.backend.set_session(observing.session())
    return make()


def now(value):
    """Evaluates the tensors, variables and operations of a structure."""
    if tf.executing_eagerly():
        return tf.nest.map_structure(lambda x: x.numpy() if tf.is_tensor(x) else x, value)
    return tf.compat.v1.keras.backend.get_session().run(value)


def set_by_name(weights):
    """Gives each float a value that depends on its name. One that is not trainable is positive."""
    pairs = []
    for each in weights:
        dtype = each.dtype.base_dtype
        if dtype.is_floating:
            value = observing.weights(each.name, each.shape.as_list(), dtype.as_numpy_dtype)
            pairs.append((each, value if each.trainable else np.abs(value) + 0.2))
    K.batch_set_value(pairs)


def listed(named):
    """Returns the names of weights or layers, in their order."""
    return " ".join(each.name for each in named)


def config(make):
    """Returns an object's config as JSON would keep it, after it has been made again from that."""
    made = fresh(make)
    again = type(made).from_config(made.get_config())
    return json.loads(json.dumps(again.get_config(), default=_as_json))


def _as_json(value):
    return value.tolist() if hasattr(value, "tolist") else type(value).__name__
