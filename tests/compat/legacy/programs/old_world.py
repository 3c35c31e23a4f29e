"""Cases for what Python 3.7 and NumPy 1.18 accepted. This is TensorFlow 1.x code."""

import base64
import collections
import configparser
import fractions
import html.parser
import inspect
import io
import json
import math
import pickle
import random
import threading
import time
import unittest
from collections import Iterable  # noqa: UP035

import numpy as np
import yaml
from numpy.lib.function_base import average
from PIL import Image, ImageDraw, ImageFont

BEFORE_TENSORFLOW = [np.zeros(1, np.float).dtype.name, np.sum(x for x in (1, 2))]

import pandas as pd
import tensorflow as tf
from recording import case, main

RAGGED = [[1], [2, 3], [4]]


@case
def numpy_names():
    star = {}
    exec("from numpy import *", star)
    kinds = "bool8 bytes0 cfloat complex_ float_ int0 object string_ uint0 unicode_"
    table = np.recfromcsv(io.StringIO("A,b\n1,2.5\n3,4"), encoding=None)
    return [
        BEFORE_TENSORFLOW,
        [np.dtype(getattr(np, name)).str for name in kinds.split()],
        [str(x) for x in (np.NaN, np.Inf, np.NINF, np.NZERO, np.AxisError.__name__, star["NAN"])],
        [
            np.product([2, 3]),
            np.alltrue([1, 0]),
            np.round_(1.26, 1),
            np.trapz([1, 2]),
            average([1, 2]),
        ],
        [np.in1d([[1, 2], [3, 4]], [2, 3]), np.msort([[3, 1], [2, 4]]), np.cast["int"]([1.5])],
        [np.alen(5), np.asscalar(np.ones(1)), np.asfarray([1], int).dtype.name, np.math.sqrt(4)],
        [np.find_common_type([np.float32], [each]).name for each in (np.int64, np.complex128)],
        [
            np.issubsctype(np.ones(1), np.floating),
            np.issubclass_(1, int),
            np.lib.pad([1], 1, "edge"),
        ],
        [eval("max(-3, 0), min(5, 0), round(2.6), sum([[1], [2]]), mat([1]).shape", star)],
        [table.a, table.b, np.nbytes["float32"], np.sctype2char(float), np.compat.long(2.5)],
        [np.issctype(x) for x in (np.int8, list, 1.5)] + [np.maximum_sctype("uint8").__name__],
    ]


@case
def numpy_calls():
    stored = io.BytesIO()
    np.save(stored, RAGGED)
    return [
        [np.array(RAGGED), np.asarray(RAGGED).dtype.name, np.shape(RAGGED), np.delete(RAGGED, 0)],
        np.load(io.BytesIO(stored.getvalue()), allow_pickle=True),
        [np.array([1, 2], copy=False), np.fromstring(b"\x01\x02", np.uint8)],
        [np.vstack(map(np.ones, [2, 2])), np.hstack({"a": [1], "b": [2]}.values())],
        [np.quantile([1, 2, 4], 0.4, interpolation=way) for way in ("lower", "midpoint")],
        [np.histogram([1, 2, 2], 2, normed=True)[0], np.reshape([1, 2], newshape=[2, 1])],
        [np.unravel_index(3, dims=[2, 2]), pickle.loads(pickle.dumps(np.sum))([1, 2])],
        [np.loadtxt(io.StringIO("a b\nc, d\n"), str, delimiter=x, usecols=0) for x in ("\n", ", ")],
        [np.array(collections.deque(RAGGED)), np.sum(RAGGED), np.reshape(RAGGED, [3, 1])],
        np.ma.masked_array([1, 2], [0, 1]).sum() + np.sum(pd.Series([1, 2])),
    ]


@case
def python():
    items, generator = list(range(5)), random.Random(np.int64(-7))
    random.shuffle(items, lambda: 0.3)
    settings = configparser.SafeConfigParser()
    settings.readfp(io.StringIO("[a]\nb = c"))
    unittest.TestCase().assertEquals(1, 1)  # noqa: PT009
    with open(__file__, "rU") as file:  # noqa: UP015
        first = file.read(8)
    return [
        [isinstance([], Iterable), issubclass(dict, collections.MutableMapping), time.clock() > 0],
        inspect.getargspec(lambda a, b=2, **c: 0),
        [items, generator.sample({1, 2, 3}, 2), generator.randint(0, 10.0), math.factorial(3.0)],
        [base64.encodestring(b"a"), fractions.gcd(4, 6), json.loads("[1]", encoding="utf-8")],
        [settings.get("a", "b"), first, threading.current_thread().isAlive()],
        [html.parser.HTMLParser().unescape("&lt;"), yaml.load("a: [1]"), int(Image.ANTIALIAS)],
    ]


@case
def pillow_and_pandas():
    font, table = ImageFont.load_default(), pd.DataFrame({"a": [1]})
    width, height = ImageDraw.Draw(Image.new("L", (1, 1))).textsize("abcdef", font)
    longer = table.append({"a": 2}, ignore_index=True).append(table)
    return [
        [font.getsize("abcdef") == (width, height), width > height > 0],  # The font has changed.
        [table.append((table, table), True).values, longer.values, list(longer["a"].iteritems())],
    ]


@case
def booleans_as_integers():
    lists = [np.array([True, False]), [True, 2], (x for x in [np.True_]), np.int8([3])]
    return [list(tf.train.Int64List(value=each).value) for each in lists]


@case
def text_columns():
    table = pd.DataFrame({"job": ["cook", "pilot"], "age": [3, 4], "pet": ["cat", "dog"]})
    inputs = tf.estimator.inputs
    batches = [
        inputs.pandas_input_fn(table, table["pet"], shuffle=False)(),
        inputs.pandas_input_fn(table.set_index("pet"), shuffle=False)(),
        inputs.numpy_input_fn({"job": table["job"].values}, table["pet"].values, shuffle=False)(),
        inputs.numpy_input_fn(table["job"].values, shuffle=False)(),
    ]
    with tf.train.MonitoredSession() as session:
        return session.run(batches)


if __name__ == "__main__":
    main(__name__)
