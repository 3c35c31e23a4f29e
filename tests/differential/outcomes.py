"""Sums up answers in a few characters, and compares two summaries. Needs no TensorFlow.

An outcome maps a path, such as `0`, `gradient/1` or `variable/dense/bias`, to an entry:

- `type`: the dtype and the shape, or for a plain Python value its kind.
- `exact`: the values if they are not floats, and otherwise where they are not finite.
- `sums`: for floats, their mean size and a weighted mean.
- `static` and `name`: a tensor's shape and name in the graph.
"""

import zlib

import numpy as np

_TOLERANCES = {"float16": 5e-3, "bfloat16": 4e-2, "float64": 2e-6, "complex128": 2e-6}
_OF_FLOAT32 = 2e-5
_LONGEST = 60


def entry(value):
    """Sums up a NumPy array, or a plain Python value."""
    if isinstance(value, (np.ndarray, np.generic)):
        value = np.asarray(value)
        dtype = "string" if value.dtype.kind in "OSU" else value.dtype.name
        kind = f"{dtype}{list(value.shape)}".replace(" ", "")
        if "float" in dtype or "complex" in dtype:
            return {"type": kind, **_of_floats(value)}
        return {"type": kind, "exact": _short(repr(value.tolist()))}
    if isinstance(value, float):
        return {"type": "float", **_of_floats(np.asarray(value))}
    return {"type": type(value).__name__, "exact": _short(repr(value))}


def _of_floats(value):
    flat = value.ravel()
    is_complex = flat.dtype.kind == "c"
    numbers = np.concatenate([flat.real, flat.imag]) if is_complex else flat.astype(np.float64)
    is_finite = np.isfinite(numbers)
    # The arcsine keeps one large number from hiding the others.
    pressed = np.arcsinh(np.where(is_finite, numbers, 0).astype(np.float64))
    weights = np.cos(1 + 2.4 * np.arange(pressed.size))
    sums = [np.abs(pressed).sum(), pressed @ weights]
    found = {"sums": [float(f"{each / max(pressed.size, 1):.7g}") for each in sums]}
    if not is_finite.all():
        found["exact"] = _short("".join("." if np.isfinite(x) else str(x)[0] for x in numbers))
    return found


def _short(text):
    return text if len(text) <= _LONGEST else f"{text[:20]}...{zlib.crc32(text.encode()):x}"


def differences(old, new, slack=1, allows_more=False):
    """Describes how the outcome `new` departs from `old`, in a line for each difference.

    `slack` multiplies the tolerances, and `allows_more` accepts entries that `old` lacks.
    """
    if "error" in new:
        return [f"raises {new['error']}"]
    found = []
    for path in sorted({*old, *new} - {"no gradient"}):
        if path not in new:
            found.append(f"{path} is missing: {new.get('no gradient', old[path]['type'])}")
        elif path not in old:
            if not allows_more and "gradient" not in path:
                found.append(f"{path} is new")
        else:
            keys = _differing_keys(old[path], new[path], slack)
            found += [f"{path} {key}: {old[path].get(key)} -> {new[path].get(key)}" for key in keys]
    return found


def _differing_keys(old, new, slack):
    keys = []
    if "name" in old and old["name"] != new.get("name"):
        keys.append("name")
    if not _knows_as_much(old.get("static"), new.get("static")):
        keys.append("static")
    if old["type"] != "any" and old["type"] != new["type"]:
        return [*keys, "type"]
    if "exact" in old or "sums" in old:  # Otherwise the values were random.
        if old.get("exact") != new.get("exact"):
            keys.append("exact")
        elif "sums" in old and not _are_close(old, new, slack):
            keys.append("sums")
    return keys


def _knows_as_much(old, new):
    """Returns whether a static shape has every size that the old one had."""
    if old is None:
        return True
    if new is None or len(old) != len(new):
        return False
    return all(size is None or size == new[axis] for axis, size in enumerate(old))


def _are_close(old, new, slack):
    tolerance = slack * _TOLERANCES.get(old["type"].partition("[")[0], _OF_FLOAT32)
    allowed = tolerance * (old["sums"][0] + 0.01)
    return "sums" in new and bool(np.allclose(old["sums"], new["sums"], rtol=0, atol=allowed))


def without_the_random(first, second):
    """Returns what two outcomes of one call on one release have in common."""
    kept = {}
    for path, found in first.items():
        if path == "no gradient":
            continue
        other = second.get(path, {"type": None})
        kept[path] = dict(found)
        if {"type", "exact", "sums"} & set(_differing_keys(found, other, slack=0.1)):
            kept[path].pop("exact", None)
            kept[path].pop("sums", None)
        if found["type"] != other["type"]:
            kept[path]["type"] = "any"
    return kept


def has_values(outcome):
    """Returns whether any answer of the call is known, beyond its type."""
    return any("exact" in each or "sums" in each for each in outcome.values())
