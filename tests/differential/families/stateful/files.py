"""Files for the calls to read, in the call's own folder, and readers of what they write."""

import glob
import gzip
import os
import sqlite3
import zlib

import tensorflow as tf

from tests.differential.families.stateful.running import fields, queued

__all__ = [
    "FEATURES", "csv_file", "database", "events", "examples", "read_all", "record_file",
    "serialized", "text_file", "tree", "written",
]  # fmt: skip

v1 = tf.compat.v1
FEATURES = {"f": tf.io.FixedLenFeature([2], tf.float32), "i": tf.io.VarLenFeature(tf.int64)}


def text_file(text="a\nbé\r\n\nc d\nlast", name="text.txt", compression=None):
    content = text.encode() if isinstance(text, str) else text
    compress = {"GZIP": gzip.compress, "ZLIB": zlib.compress}.get(compression, bytes)
    with open(name, "wb") as file:
        file.write(compress(content))
    return name


def csv_file(name="table.csv", **options):
    rows = [
        "n,x,s,big",
        '1,2.5,"a,b",3000000000',
        "2,,c,1",
        ',1e3,"d""e",2',
        "4,-0.1,,3",
        "5,7,NA,4",
    ]
    return text_file("\n".join(rows) + "\n", name, **options)


def serialized(number):
    example = tf.train.Example()
    example.features.feature["f"].float_list.value.extend([number, 0.5])
    example.features.feature["i"].int64_list.value.extend(range(number % 3))
    return example.SerializeToString(deterministic=True)


def examples(count=5):
    return [serialized(number) for number in range(count)]


def record_file(name="records", options=None, count=5):
    with tf.io.TFRecordWriter(name, options) as writer:
        for each in examples(count):
            writer.write(each)
    return name


def database():
    with sqlite3.connect("data.db") as connection:
        connection.execute("create table t as select 1 a, 'x' b, 2.5 c union select 2, null, 3")
    return "data.db"


def tree():
    """Makes the folder `top`, with files, a hidden file and folders in it."""
    os.makedirs("top/sub/empty")
    for name in ("a.txt", "b.csv", ".hidden", "sub/c.txt"):
        text_file(name, f"top/{name}")
    return "top"


def written(name):
    with open(name, "rb") as file:
        return file.read()


def read_all(reader, *files):
    """Returns what a reader gives for a queue of these files."""
    return queued(reader.read(v1.train.string_input_producer(files, 1, shuffle=False)), 12)


def events(folder="logs"):
    """Returns the events in a folder, without their graphs and times."""
    without = ("wall_time", "source_metadata", "graph_def", "meta_graph_def")
    paths = sorted(glob.glob(f"{folder}/*tfevents*"))
    return [fields(x, without) for path in paths for x in v1.train.summary_iterator(path)]
