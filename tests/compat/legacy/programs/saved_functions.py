"""Stores functions as Keras stores a Lambda layer's, with what each returns for (2, 3)."""

import base64
import json
import marshal
import sys


def scaled(scale, shift):
    return lambda x, y: [x * scale + shift, (lambda z=5: z * scale)()]


def statements(x, y, axis=-1, *rest, **more):
    import math
    from os.path import join

    total, (first, second) = 0, (x, y)
    for index in range(300):
        if index % 2 and not index > 9:
            continue
        total += index * second
        if index >= 12 or total is None:
            break
    while first < 40:
        first **= 2
    table = {"a": x, "b": y}
    table["c"] = {x: y}[2]
    table["a"] -= 1
    assert total, "never"
    return [total, first, table, math.floor(-x / y), join("a", "b"), list(rest), more, axis]


FUNCTIONS = [
    lambda x, y: x / 127.5 - 1.0,
    lambda x, y: [-x, ~y, x // y, x % y, x << y, x | y, x ^ y, x & y, 2**70, -(2**40), 1e999],
    lambda x, y: [list(range(9))[x:7:y], "é{}".format(y), x if x > y else y, 1 < x < y, x or y],  # noqa: UP032
    lambda x, y: [x and y, x in {1, 2}, x not in (3, None), sorted([x, y], reverse=True)],
    lambda x, y: [[each * x for each in range(y) if each], sum(each + y for each in [x, x])],
    lambda x, y: [max(*[x, y], 1), [*range(x), y], dict(**{"a": x}), str((..., True))],  # noqa: PIE804
    scaled(0.5, 7),
    statements,
]


def unsupported(x, y):
    with open(x) as file:
        return file


def stored(function):
    code = base64.encodebytes(marshal.dumps(function.__code__)).decode()
    closure = [each.cell_contents for each in function.__closure__ or ()]
    return [code, function.__defaults__, closure or None]


if __name__ == "__main__":
    results = [[stored(each), each(2, 3)] for each in FUNCTIONS]
    with open(sys.argv[1], "w") as output:
        json.dump({"functions": results, "unsupported": stored(unsupported)}, output)
