"""Lists a release's public functions and classes, and counts those that are compared."""

import functools
import gzip
import re
import types

from tests.differential import outcomes, recordings

# Not TensorFlow's own, not public, or the bare kernels behind the other names.
_LEFT_OUT = re.compile(
    r"\.(contrib|compat|raw_ops|python|core|compiler|tools|examples|pywrap_tensorflow|flags"
    r"|__\w+__|_\w+)$"
)


@functools.lru_cache(None)
def public():
    """Maps the shortest name of each function and class of this TensorFlow to all its names.

    On 2.x it includes `tf.compat.v1`, whose names come last.
    """
    import tensorflow as tf

    by_identity = {}
    roots = [(tf, "tf")] + ([(tf.compat.v1, "tf.compat.v1")] if tf.executing_eagerly() else [])
    for module, path in roots:
        for name, found in _members(module, path, set()):
            by_identity.setdefault(id(found), (found, []))[1].append(name)
    spellings = [sorted(each, key=_preference) for _, each in by_identity.values()]
    return {each[0]: each for each in sorted(spellings)}


def _preference(name):
    return "compat.v1" in name, name.count("."), len(name), name


def _members(module, path, above):
    for attribute in dir(module):
        name = f"{path}.{attribute}"
        found = None if _LEFT_OUT.search(name) else getattr(module, attribute, None)
        if isinstance(found, types.ModuleType):
            is_api = found.__name__.startswith(("tensorflow", "keras"))
            if is_api and id(found) not in above and name.count(".") < 6:
                yield from _members(found, name, above | {id(found)})
        elif callable(found):
            yield name, found


def matching(pattern):
    """Returns each function and class that has a name of this pattern, by the shortest such."""
    found = [[x for x in each if re.fullmatch(pattern, x)] for each in public().values()]
    return sorted(each[0] for each in found if each)


def look_up(name):
    import tensorflow as tf

    return functools.reduce(getattr, name.split(".")[1:], tf)


def write(release):
    """Keeps this release's names, if it is one for which the docs count them."""
    if release in ("1.15", recordings.LAST):
        with gzip.GzipFile(_path(release), "wb", mtime=0) as file:
            file.write("\n".join(map(" ".join, public().values())).encode())


def compared(release):
    """Returns whether each of a release's names stands in a call whose values are recorded."""
    used = set()
    for family in [x for each, x in recordings.every() if each == release and x != "signatures"]:
        for calls in recordings.read(release, family)["calls"].values():
            for call in filter(lambda each: outcomes.has_values(calls[each]), calls):
                for name in re.findall(r"\btf(?:\.\w+)+", call):
                    used.update((name, name.rpartition(".")[0]))
    lines = gzip.decompress(_path(release).read_bytes()).decode().splitlines()
    return {line: not used.isdisjoint(line.split()) for line in lines}


def _path(release):
    return recordings.FOLDER / release / "names.txt.gz"
