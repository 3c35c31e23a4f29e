"""The functions from tensors to tensors: mathematics, arrays, images, text, losses and parsing."""

import base64
import zlib  # noqa: F401

import numpy as np
import tensorflow as tf

from tests.differential import inputs, observing, tables
from tests.differential import names as _names

_PLACES = (
    "math|linalg|nn|image|strings|sparse|signal|sets|ragged|random|bitwise|quantization|io|audio"
    r"|debugging|dtypes|nest|math\.special|experimental\.numpy"
)
_ARGUMENTS = tables.read("functions.txt")
_TENSORS = (
    "x y x1 x2 a b t m v ary arr val input value values features logits tensor input_tensor inputs "
    "real imag"
)
_BY_PARAMETER = {
    **dict.fromkeys(_TENSORS.split(), "tensor(3, 4)"),
    **dict.fromkeys(("image", "images"), "tensor(2, 4, 5, 3, values='unit')"),
    "sp_input": "sparse(3, 4)",
}
_OPTIONS = {name: lines[0] for name, lines in tables.read("options.txt").items()}


def names():
    found = _names.matching(rf"tf\.(compat\.v1\.)?(({_PLACES})\.)?([a-z]\w*|Print|Assert)")
    found += _names.matching(r"tf\.(compat\.v1\.)?losses\.[a-z]\w*")
    if tf.__version__.startswith("2.4."):  # Its NumPy arrays were not tensors.
        found = [name for name in found if ".numpy." not in name]
    return [name for name in dict.fromkeys(found) if _lines(name)]


def calls(name, accepts):
    return tables.calls(name, _lines(name), _OPTIONS, accepts)


def _lines(name):
    if "keras" in _module_of(name) or _module_of(name) == "numpy":  # The second has only dtypes.
        return []
    lines = tables.lines_for(name, _ARGUMENTS) or tables.required(name, _BY_PARAMETER)
    return [line for line in lines if line != "-"]


def _module_of(name):
    return getattr(_names.look_up(name), "__module__", None) or ""


def example(**features):
    """Returns a serialized Example with these lists of floats, integers or bytes."""
    return tf.train.Example(features=_features(features)).SerializeToString()


def sequence_example():
    steps = [_feature([1, 2]), _feature([3, 4]), _feature([5, 6])]
    lists = tf.train.FeatureLists(feature_list={"s": tf.train.FeatureList(feature=steps)})
    made = tf.train.SequenceExample(context=_features({"f": [1.5]}), feature_lists=lists)
    return made.SerializeToString()


def _features(lists):
    return tf.train.Features(feature={name: _feature(each) for name, each in lists.items()})


def _feature(values):
    kind = {float: "float_list", int: "int64_list", bytes: "bytes_list"}[type(values[0])]
    return tf.train.Feature(**{kind: {"value": values}})


EXAMPLES = [example(f=[1.5, 2.0], i=[3, 1], b=[b"x"]), example(f=[0.5, -1.0], b=[b"y", b"z"])]
FEATURES = {
    "f": tf.io.FixedLenFeature([2], tf.float32),
    "i": tf.io.FixedLenSequenceFeature([], tf.int64, allow_missing=True, default_value=-1),
    "b": tf.io.VarLenFeature(tf.string),
}
# Pictures of two by two pixels.
GIF = base64.b64decode("R0lGODdhAgACAIEAAP8AAAkJCQBaAAAAyCwAAAAAAgACAAAIBwABCBgQICAAOw==")
BMP = base64.b64decode(
    "Qk1GAAAAAAAAADYAAAAoAAAAAgAAAAIAAAABABgAAAAAABAAAADEDgAAxA4AAAAAAAAAAAAAyAAACQkJAAAAAP8A"
    "WgAAAA=="
)


def photo(encode, channels=3):
    """Returns a smooth picture with noise in it, as a file's bytes."""
    rows, columns, colours = np.mgrid[:24, :32, :channels]
    noise = inputs.array(24, 32, channels) * 5
    return encode(np.uint8(30 + rows * 4 + columns * 2 + colours * 15 + noise))


def boxes(*shape):
    """Returns boxes within the unit square, as (top, left, bottom, right)."""
    corners = np.sort(inputs.array(*shape, 2, 2, values="unit"), axis=-2)
    return tf.constant(corners.reshape(*shape, 4))


def slices():
    """Returns the gradient of a lookup that asks for one row twice."""
    return tf.IndexedSlices(inputs.tensor(3, 2), tf.constant([2, 0, 2]), tf.constant([4, 2]))


def written(content):
    with open("file.bin", "wb") as file:
        file.write(content)
    return "file.bin"


def now(value):
    """Returns a tensor's value, for a function that takes no tensor."""
    return value.numpy() if tf.executing_eagerly() else observing.session().run(value)


def weighted_ids(scale=1):
    """Returns sparse ids and their weights."""
    places = [[0, 0], [0, 1], [2, 0]]
    weights = inputs.tensor(3, values="unit") * scale
    return tf.SparseTensor(places, np.int64([2, 0, 1]), [3, 2]), tf.SparseTensor(
        places, weights, [3, 2]
    )
