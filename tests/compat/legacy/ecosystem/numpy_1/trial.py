"""Records what NumPy 1 answers, and tells where a script's NumPy answers otherwise.

    OLD_PYTHON trial.py record all.json.gz
    estimator-kit run [--tf1] trial.py replay all.json.gz differences.json

A number after `record`'s file keeps one in so many expressions. The fixtures beside this file were
recorded with 200, on NumPy 1.18.5 and 1.26.4. It runs on Python 3.7.
"""

import collections
import csv
import gzip
import io
import json
import operator
import os
import pickle
import resource
import signal
import sys
import warnings

import numpy as np

TOLERANCES = {"float16": 4e-3, "float32": 1e-5, "complex64": 1e-5}


def as_csv(row):
    file = io.StringIO()
    csv.writer(file).writerow(row)
    return file.getvalue()


def as_text(row):
    file = io.StringIO()
    np.savetxt(file, row, "%s")
    return file.getvalue()


def assigned(array, value):
    array[0] = value
    return array


def with_item(array, *arguments):
    array.itemset(*arguments)
    return array


def typed(values, dtype):
    """Returns the values in a dtype. Only floats keep their fractions."""
    return np.array(values).astype(dtype)


NAMES = {
    "__name__": "__main__", "np": np, "json": json, "operator": operator, "as_csv": as_csv,
    "as_text": as_text, "assigned": assigned, "with_item": with_item, "pickle": pickle,
    "V": lambda dtype: typed([3.25, 0, 100.5], dtype),
    "S": lambda dtype: typed([9.25], dtype)[0],
    "Z": lambda dtype: typed(7.5, dtype),
    "M": lambda dtype: typed([[90.5, 2, 0], [2, 7.25, 1], [1, 1, 5]], dtype),
    "NANS": lambda dtype: typed([np.nan, -1.5, np.nan, np.inf, 2.5], dtype),
    "TIES": lambda dtype: typed([2, -1, 2, -1, 0, 2], dtype),
}  # fmt: skip


def described(value):
    """Returns a value's type, dtype, shape and content as plain data."""
    if isinstance(value, (np.ndarray, np.generic)):
        kind = type(value).__name__ if isinstance(value, np.ndarray) else "scalar"
        items = np.ma.filled(value, 0).ravel()[:40]
        if items.dtype.kind == "c":
            items = np.concatenate([items.real, items.imag])
        if items.dtype.kind == "f":
            items = items.astype(float)
        content = (
            items.tolist() if items.dtype.kind in "biuf" else list(map(described, items.tolist()))
        )
        return [kind, str(value.dtype), list(value.shape), content]
    if isinstance(value, (list, tuple)):
        return ["list" if isinstance(value, list) else "tuple", list(map(described, value[:40]))]
    if isinstance(value, (bool, int, float, str, type(None))):
        return [type(value).__name__, value]
    if isinstance(value, (bytes, complex, np.dtype)):
        return ["text", str(value)]
    return ["other"]


def answer(expression):
    if "random" in expression:
        np.random.seed(0)
    try:
        return described(eval(expression, NAMES))
    except Exception as error:
        return ["error", f"{type(error).__name__}: {error}"[:100]]


def answers_to(expressions):
    """Returns each answer. They come from a child process, as bad arguments crash or hang NumPy."""
    found = []
    while len(found) < len(expressions):
        reading, writing = os.pipe()
        child = os.fork()
        if child == 0:
            for expression in expressions[len(found) :]:
                signal.alarm(3)
                os.write(writing, f"{json.dumps(answer(expression))}\n".encode())
            os._exit(0)
        os.close(writing)
        with open(reading) as lines:
            found += map(json.loads, lines)
        os.waitpid(child, 0)
        if len(found) < len(expressions):
            found.append(["error", "The process has ended."])
    return found


def agree(old, new, tolerance=1e-9):
    if isinstance(old, list) and isinstance(new, list):
        if len(old) == 4 and isinstance(old[1], str):
            tolerance = TOLERANCES.get(old[1], tolerance)
        return len(old) == len(new) and all(agree(x, y, tolerance) for x, y in zip(old, new))
    if isinstance(old, float) and isinstance(new, float):
        return repr(old) == repr(new) or abs(old - new) <= tolerance * max(1, abs(old))
    return old == new


def record(path, one_in=1):
    """Keeps each expression that this NumPy accepts, with its answer."""
    import expressions

    answers = collections.defaultdict(dict)
    cases = list(expressions.every(int(one_in)))
    for (name, expression), found in zip(cases, answers_to([each for _, each in cases])):
        if found[0] != "error":
            answers[name][expression] = found
    with gzip.open(path, "wt") as file:
        file.write(json.dumps(answers))


def replay(path, output):
    """Writes each expression that is answered otherwise here, with both answers."""
    with gzip.open(path, "rt") as file:
        recorded = json.load(file)
    differences = collections.defaultdict(dict)
    cases = [(name, expression) for name in recorded for expression in recorded[name]]
    for (name, expression), new in zip(cases, answers_to([each for _, each in cases])):
        old = recorded[name][expression]
        if old != new and not agree(old, new):
            differences[name][expression] = [old, new]
    with open(output, "w") as file:
        json.dump(differences, file)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))  # Some arguments are taken for sizes.
    {"record": record, "replay": replay}[sys.argv[1]](*sys.argv[2:])
