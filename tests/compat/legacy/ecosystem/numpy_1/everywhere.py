"""Prints NumPy's arithmetic and printing in each place where legacy code can run."""

import _thread
import asyncio
import concurrent.futures
import contextvars
import importlib.util
import json
import multiprocessing
import queue
import subprocess
import sys

early_thread = concurrent.futures.ThreadPoolExecutor(1)
early_thread.submit(int).result()  # It is running before NumPy loads.

import numpy as np  # noqa: E402


def sample(*_):
    scaled = np.ones(2, np.float32) * np.float64(2)
    return f"{sum(np.ones(300, np.uint8))} {np.uint8(9) * 100} {scaled.dtype} {[np.float32(0.5)]}"


async def sample_in_a_task():
    return sample()


def in_threads():
    yield "main", sample()
    yield "early thread", early_thread.submit(sample).result()
    yield "thread", concurrent.futures.ThreadPoolExecutor(1).submit(sample).result()
    yield "task", asyncio.run(sample_in_a_task())
    yield "empty context", contextvars.Context().run(sample)
    answers = queue.Queue()
    _thread.start_new_thread(lambda: answers.put(sample()), ())
    yield "bare thread", answers.get()


def in_children():
    for method in ("fork", "spawn", "forkserver"):
        with multiprocessing.get_context(method).Pool(1) as pool:
            yield method, pool.apply(sample)
    if importlib.util.find_spec("joblib"):
        import joblib

        yield "joblib", joblib.Parallel(2)([joblib.delayed(sample)()])[0]
    yield "script", subprocess.check_output([sys.executable, __file__, "sample"], text=True).strip()


def in_tensorflow():
    import tensorflow.compat.v1 as tf

    def first_of(dataset):
        return tf.data.make_one_shot_iterator(dataset.prefetch(1)).get_next()

    def call(_):
        return tf.numpy_function(sample, [], tf.string)

    with tf.Graph().as_default(), tf.Session() as session:
        tensors = {
            "generator": first_of(tf.data.Dataset.from_generator(lambda: [sample()], tf.string)),
            "map": first_of(tf.data.Dataset.range(1).map(call, num_parallel_calls=2)),
            "py_func": tf.py_func(sample, [], tf.string),
            "py_function": tf.py_function(sample, [], tf.string),
        }
        for place, text in session.run(tensors).items():
            yield place, text.decode()


if __name__ == "__main__":
    if sys.argv[1:] == ["sample"]:
        print(sample())
    else:
        print(json.dumps(dict([*in_children(), *in_threads(), *in_tensorflow()])))
