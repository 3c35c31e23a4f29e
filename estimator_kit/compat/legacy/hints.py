"""Recognizes the errors that TensorFlow 1.x code meets on 2.x."""

import functools
import re
import sys

_MISSING_NAME = (
    r"module '(?P<module>(tensorflow|tf_keras|keras)[\w.]*)' has no attribute '(?P<name>\w+)'",
    r"cannot import name '(?P<name>\w+)' from '(?P<module>tensorflow[\w.]*)'",
    r"No module named '(?P<module>tensorflow[\w.]*)\.(?P<name>\w+)'",
)
_OLD_BEHAVIOUR = (
    r"(not compatible with|not supported when) eager execution",
    r"when eager execution is enabled",
    r"The Session graph is empty",
    r"has no attribute 'make_(one_shot|initializable)_iterator'",
    r"unexpected keyword argument '(keep_dims|keep_prob|reduction_indices|dim|squeeze_dims)'",
    r"'int' object has no attribute 'value'",
)


def needs_tf1(error: BaseException) -> bool:
    if "tensorflow" not in sys.modules:
        return False
    for pattern in _MISSING_NAME:
        if match := re.search(pattern, str(error)):
            return _exists_in_1x(match["module"], match["name"])
    return any(re.search(pattern, str(error)) for pattern in _OLD_BEHAVIOUR)


def _exists_in_1x(module: str, name: str) -> bool:
    path = re.sub(r"^([\w.]+\._?v2|tensorflow)(?=\.|$)", "", module)
    # `tf.losses` is `tf.keras.losses` today, and was a module of its own.
    spellings = {f"{path}.{name}", f"{path.removeprefix('.keras')}.{name}"}
    return any(_lookup(spelling.split(".")[1:]) for spelling in spellings)


def _lookup(parts: list[str]) -> bool:
    v1 = sys.modules["tensorflow"].compat.v1
    found = functools.reduce(lambda parent, part: getattr(parent, part, None), parts, v1)
    return parts[0] == "contrib" or found is not None
