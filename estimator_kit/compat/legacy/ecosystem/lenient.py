"""Accepts again the calls that a function has come to refuse, and changes no other use of it."""

import contextlib
import functools
import importlib
import inspect
import pkgutil
import re
import sys
import types
from collections.abc import Callable, Mapping
from typing import Any

from estimator_kit.compat.legacy import redirect
from estimator_kit.compat.legacy.ecosystem import call_sites

Retry = Callable[..., Any]
"""Takes the real function and the arguments that it refused, and returns the result."""


def make_lenient(owner: Any, name: str, full_name: str, retries: Mapping[str, Retry]) -> None:
    """Has legacy code's calls of a module's function, or of a class's method, retried.

    The module keeps its function. Only code that looks it up to call it gets a stand-in.

    Args:
        owner: the module or the class.
        name: the function's name in it.
        full_name: the same, as `module:function`.
        retries: by a pattern of the error message that each one answers.
    """
    if isinstance(owner, type):
        setattr(owner, name, Lenient(getattr(owner, name), full_name, retries))
        return
    lookup = _lookup_of(owner, name)
    lookup.full_name, lookup.retries = full_name, retries


def give_old_meaning(
    module: types.ModuleType, name: str, choose: Callable[[Any, Mapping[str, Any]], Any]
) -> None:
    """Has legacy code's lookups of a module's name answered by `choose`.

    It takes the module's own value, and the globals of the code that asks.
    """
    _lookup_of(module, name).old_meaning = choose


def _lookup_of(module: types.ModuleType, name: str) -> "_Lookup":
    if not isinstance(module, _Module):
        module.__class__ = type("module", (_Module,), {})  # A class of its own, for its lookups.
    if name not in vars(type(module)):
        setattr(type(module), name, _Lookup(name))
    return vars(type(module))[name]


class Lenient:
    """Calls the real function, and tries again if it refuses legacy code in a known way.

    It compares equal to the real function, as libraries look NumPy's functions up in tables.
    """

    autograph_info__ = None  # Or AutoGraph would rewrite it.

    def __init__(self, real: Any, name: str, retries: Mapping[str, Retry]) -> None:
        functools.update_wrapper(self, real, updated=())
        self.__wrapped__ = getattr(real, "__wrapped__", real)  # Dask unwraps only once.
        self._real, self._name, self._retries = real, name, retries

    @property
    def real(self) -> Any:
        """The function that it stands in for."""
        return self._real

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Makes the call as if from the caller's line, and retries it on a known error."""
        real, caller = self.real, sys._getframe().f_back
        if caller is None:
            return real(*args, **kwargs)
        call = _call_at(caller.f_code.co_filename, caller.f_lineno or 0)
        try:
            return types.FunctionType(call, caller.f_globals)(real, args, kwargs)
        except BaseException as error:
            retry = self._retry_for(error)
            if retry is None or not redirect.expects_numpy_1(caller.f_globals):
                redirect.leave_out_this_frame(error)
                redirect.leave_out_this_frame(error)  # And that of `call`.
                raise
        return retry(real, *args, **kwargs)

    def _retry_for(self, error: BaseException) -> Retry | None:
        if isinstance(error, TypeError | ValueError):
            for pattern, retry in self._retries.items():
                if re.search(pattern, str(error)):
                    return retry
        return None

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        is_method = instance is not None and inspect.isfunction(self._real)
        return types.MethodType(self, instance) if is_method else self

    def __getattr__(self, name: str) -> Any:
        if name == "__signature__":  # `getfullargspec` does not look behind a wrapper.
            with contextlib.suppress(ValueError):
                return inspect.signature(self._real)
        return getattr(self._real, name)

    def __eq__(self, other: object) -> bool:
        return other is self or other == self._real

    def __hash__(self) -> int:
        return hash(self._real)

    def __repr__(self) -> str:
        return repr(self._real)

    def __reduce__(self) -> Any:
        return pkgutil.resolve_name, (self._name,)


class Corrected(Lenient):
    """Stands in for a function whose result has changed. Every call goes through `correction`."""

    def __init__(self, real: Any, name: str, correction: Retry) -> None:
        super().__init__(real, name, {})
        self._correction = correction

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Calls the correction, and gives it the real function as if at the caller's line."""
        caller = sys._getframe().f_back or sys._getframe()
        code = _call_at(caller.f_code.co_filename, caller.f_lineno or 0)
        call = types.FunctionType(code, caller.f_globals)
        return self._correction(lambda *x, **y: call(self.real, x, y), *args, **kwargs)

    def __reduce__(self) -> Any:
        return Corrected, (self.real, self._name, self._correction)


@functools.lru_cache(maxsize=4096)
def _call_at(file: str, line: int) -> types.CodeType:
    """Returns code that makes a call as if from that line.

    Python names the calling line in a warning, filters by its module, and shows it once per line.
    """
    template = (lambda function, args, kwargs: function(*args, **kwargs)).__code__
    return template.replace(co_filename=file, co_firstlineno=line)


class _Module(types.ModuleType):
    """The base class of the modules that have a `_Lookup`."""

    def __reduce__(self) -> Any:
        """Pickles the module by its name, as cloudpickle and dill do only for a plain module."""
        return importlib.import_module, (self.__name__,)


class _Lookup:
    """Decides, for each lookup in a module, between its own value and a stand-in."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._stand_in: Lenient | None = None
        self.full_name = name
        self.retries: Mapping[str, Retry] = {}
        self.old_meaning: Callable[[Any, Mapping[str, Any]], Any] | None = None

    def __get__(self, module: types.ModuleType | None, owner: Any = None) -> Any:
        if module is None or self._name not in vars(module):
            raise AttributeError(self._name)
        real, caller = vars(module)[self._name], sys._getframe().f_back
        if caller is None or not redirect.expects_numpy_1(caller.f_globals):
            return real
        if self.old_meaning and call_sites.is_spelled_out(caller, self._name):
            real = self.old_meaning(real, caller.f_globals)
        if not (self.retries and call_sites.is_for_calling(caller, self._name)):
            return real
        stand_in = self._stand_in
        if stand_in is None or stand_in.real is not real:  # Others may replace the function.
            stand_in = self._stand_in = Lenient(real, self.full_name, self.retries)
        return stand_in

    def __set__(self, module: types.ModuleType, value: Any) -> None:
        vars(module)[self._name] = value

    def __delete__(self, module: types.ModuleType) -> None:
        del vars(module)[self._name]


def with_arguments(convert: Callable[[Any], Any]) -> Retry:
    """Returns a retry that passes each argument through `convert`."""
    return lambda real, *args, **kwargs: real(
        *map(convert, args), **{name: convert(value) for name, value in kwargs.items()}
    )


def with_keywords(**renamed: str | None) -> dict[str, Retry]:
    """Returns the retry for keywords that have a new name, or None if they have no effect."""

    def retry(real: Any, *args: Any, **kwargs: Any) -> Any:
        keywords = {}
        for old, value in kwargs.items():
            new = renamed.get(old, old)
            if new is not None:
                keywords[new] = value
        return real(*args, **keywords)

    names = "|".join(filter(None, [*renamed, *renamed.values()]))
    return {f"argument:? '({names})'": retry}
