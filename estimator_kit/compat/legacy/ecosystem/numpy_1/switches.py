"""Turns on NumPy 1's arithmetic and printing, which NumPy 2.0 and 2.1 still contain."""

import contextvars
import functools
import importlib
from typing import Any

from estimator_kit.compat import import_hooks, versions
from estimator_kit.compat.legacy.ecosystem.numpy_1 import requirement, threads
from estimator_kit.compat.patches import Patch, Scope, wrapper

_NUMPY_1_PRINTING = 125  # NumPy's own number for `legacy="1.25"`.

_ARITHMETIC = Patch(
    "numpy:_set_promotion_state",
    Scope.LEGACY,
    "Is called with `legacy`, so that a scalar's value decides a result's dtype, as in NumPy 1",
    may_be_absent=True,
    on_demand=True,
)
_RANGES = Patch(
    "numpy:_array_converter",
    Scope.LEGACY,
    "With this helper of theirs, `histogram`, `linspace` and `logspace` step between two scalars "
    "in double precision",
    may_be_absent=True,
    on_demand=True,
)
_PRINTING = Patch(
    "numpy:_make_options_dict,format_options",
    Scope.LEGACY,
    "With these in its `arrayprint`, it prints as NumPy 1 did, with one set of options for all "
    "threads",
    may_be_absent=True,
    on_demand=True,
)


@functools.cache
def turn_on() -> None:
    """Has NumPy compute and print as NumPy 1 did, as soon as something has imported it."""
    import_hooks.after_import("numpy", _turn_on)


def _turn_on(numpy: Any) -> None:
    if requirement.is_numpy_2_accepted() or not requirement.is_fit():
        return
    release = versions.minor(numpy.__version__)
    if release >= (2, 0):
        with _ARITHMETIC.applying():
            use_old_arithmetic = functools.partial(numpy._set_promotion_state, "legacy")
            use_old_arithmetic()
            if release >= (2, 1):
                threads.call_in_each(use_old_arithmetic)
        with _RANGES.applying():
            ranges = numpy._core.function_base
            ranges._array_converter = wrapper(ranges._array_converter, _with_python_numbers)
        with _PRINTING.applying():
            _print_as_numpy_1(numpy, has_options_for_each_thread=release >= (2, 1))

    from estimator_kit.compat.legacy.ecosystem.numpy_1 import methods, results  # They import NumPy.

    results.restore(release)
    methods.restore(release)


def _with_python_numbers(convert: Any, *values: Any) -> Any:
    """Converts NumPy's scalars as Python's, whose precision does not decide the result's."""
    import numpy as np

    def plain(value: Any) -> Any:
        is_scalar = isinstance(value, np.generic | np.ndarray) and value.ndim == 0
        return value.item() if is_scalar and value.dtype.kind in "iufc" else value

    return convert(*map(plain, values))


def _print_as_numpy_1(numpy: Any, has_options_for_each_thread: bool) -> None:
    printing: Any = importlib.import_module("numpy._core.arrayprint")
    make_options = printing._make_options_dict

    def make_old_options(*args: Any, **kwargs: Any) -> dict[str, Any]:
        options = make_options(*args, **kwargs)
        if "legacy" in options:  # To old code, `legacy=False` means NumPy 1's way.
            options["legacy"] = min(options["legacy"], _NUMPY_1_PRINTING)
        return options

    printing._make_options_dict = make_old_options
    if has_options_for_each_thread:
        printing.format_options = _SharedOptions(printing.format_options)
    numpy.set_printoptions(**numpy.get_printoptions())  # This takes them through the above.


class _SharedOptions:
    """Stands in for the context variable in which NumPy 2.1 keeps the print options.

    It changes the variable's default in place. Every thread reads that, and so does NumPy's C code.
    """

    def __init__(self, variable: contextvars.ContextVar[dict[str, Any]]) -> None:
        self._options = contextvars.Context().run(variable.get)
        self._options.update(variable.get())
        variable.set(self._options)

    def get(self) -> dict[str, Any]:
        return self._options

    def set(self, options: dict[str, Any]) -> dict[str, Any]:
        before = dict(self._options)
        self._options.update(options)
        return before

    def reset(self, before: dict[str, Any]) -> None:
        self._options.update(before)
