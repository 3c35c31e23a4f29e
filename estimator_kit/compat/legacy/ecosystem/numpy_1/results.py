"""Lists the names of NumPy whose results have changed, and gives old code the old ones.

Old code is the user's own, and any library that imports TensorFlow and is not known as modern.
Other libraries keep today's functions, as they may have been written for them.
"""

import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from estimator_kit.compat.legacy import own_code, redirect
from estimator_kit.compat.legacy.ecosystem import lenient
from estimator_kit.compat.legacy.ecosystem.numpy_1 import corrections, ties
from estimator_kit.compat.patches import Patch, Scope


class _Change(NamedTuple):
    patch: Patch
    release: tuple[int, int]
    """The NumPy that made the change."""
    stand_in: Callable[[Any, str], Any]
    """Takes today's value and its name, and returns what old code gets."""


def _value(target: str, release: tuple[int, int], was: str, old: Callable[[Any], Any]) -> _Change:
    patch = Patch(target, Scope.LEGACY, was, may_be_absent=True, on_demand=True)
    return _Change(patch, release, lambda real, _: old(real))


def _function(target: str, release: tuple[int, int], was: str, correction: Any) -> _Change:
    patch = Patch(target, Scope.LEGACY, was, on_demand=True)
    return _Change(patch, release, lambda real, name: lenient.Corrected(real, name, correction))


_LISTS = "numpy:atleast_1d,atleast_2d,atleast_3d,broadcast_arrays,gradient,meshgrid"
_TRANSFORMS = "numpy.fft:fft,fft2,fftn,hfft,ifft,ifft2,ifftn,irfft,irfft2,irfftn"
_REAL_TRANSFORMS = "numpy.fft:ihfft,rfft,rfft2,rfftn"
_CHANGES = [
    _function("numpy:issubdtype", (1, 19), "Took `float` for any float", corrections.issubdtype),
    _function("numpy:delete", (1, 19), "Ignored negative indices in a list", corrections.delete),
    *(
        _function(f"numpy:{name}", (1, 20), "Rounded a fractional length up",
                  functools.partial(corrections.window, name))
        for name in ("bartlett", "blackman", "hamming", "hanning")
    ),
    _function("numpy:linspace", (1, 20), "Rounded towards zero", corrections.linspace),
    _function("numpy:unwrap", (1, 21), "Gave double precision", corrections.unwrap),
    _value("numpy:bool", (2, 0), "Was Python's `bool`", lambda _: bool),
    _value("numpy:long", (2, 0), "Was Python's `int`", lambda _: int),
    _value("numpy:ogrid", (2, 0), "Gave a list", corrections.GridAsList),
    _function(_LISTS, (2, 0), "Gave a list", corrections.as_list),
    _function("numpy:histogramdd", (2, 0), "Gave its edges in a list", corrections.histogramdd),
    _function(_TRANSFORMS, (2, 0), "Gave double precision", corrections.in_double_precision),
    _function(_REAL_TRANSFORMS, (2, 0), "Gave double precision", corrections.of_the_real_part),
    _function("numpy.linalg:lstsq", (2, 0), "Had a lower cut-off", corrections.lstsq),
    _function("numpy.linalg:solve", (2, 0), "Took a stack of vectors", corrections.solve),
    _function("numpy:sign", (2, 0), "Gave 1, 0 or -1 for a complex number", corrections.sign),
    _function("numpy:unique", (2, 0), "Gave a flat inverse, and every NaN", corrections.unique),
    _function("numpy:genfromtxt,loadtxt", (2, 0), "Read bytes", corrections.reading_bytes),
    _function("numpy:partition", (2, 0), "Left the parts in another order", ties.partition),
    _function("numpy:ceil,fix,floor,trunc", (2, 1), "Gave floats", corrections.as_floats),
]  # fmt: skip


def restore(installed: tuple[int, ...]) -> None:
    """Gives old code the old meaning of each name that has changed up to the installed NumPy."""
    for change in _CHANGES:
        # That of `unique` also undoes a change of NumPy 1.21.
        if change.release <= installed or change.patch.names == ["unique"]:
            change.patch.on_import(functools.partial(_apply, change))


def is_old_code(module: Mapping[str, Any]) -> bool:
    """Returns whether these globals belong to code that was written for an old TensorFlow."""
    if redirect.ORIGINAL in module or redirect.has_imported_tensorflow(module):
        return True
    return _is_own(module.get("__name__"), module.get("__file__"))


@functools.cache
def _is_own(name: object, file: object) -> bool:
    return own_code.is_own({"__name__": name, "__file__": file})


def _apply(change: _Change) -> None:
    with change.patch.applying() as (module,):
        for name in change.patch.names:
            today = vars(module)[name]
            old = change.stand_in(today, f"{change.patch.module}:{name}")
            choose = functools.partial(_choose, today, old, change.release)
            lenient.give_old_meaning(module, name, choose)


def _choose(
    today: Any, old: Any, changed_in: tuple[int, int], found: Any, asker: Mapping[str, Any]
) -> Any:
    """Returns what a lookup gives. A value that somebody has put in today's place stays."""
    if found is today and corrections.old_release() < changed_in and is_old_code(asker):
        return old
    return found
