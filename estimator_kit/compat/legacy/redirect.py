"""Changes what an import means to the user's code, and to that code alone.

TensorFlow, Keras and this package import `tensorflow` too, some of them lazily, and must get the
real one. So `sys.modules` stays as it is, and the import functions look at who is asking.

Every process with ESTIMATOR_KIT set loads this file, so it imports next to nothing, and
`declared` enters its patches in the registry.
"""

from __future__ import annotations

import builtins
import importlib
import os
import sys

from estimator_kit.compat import import_hooks

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping, Sequence
    from types import FrameType, ModuleType
    from typing import Any

    Resolver = Callable[[str, Sequence[str]], ModuleType]
    """Takes a module's full name and the names wanted from it, and returns the module to use."""
    Watcher = Callable[[str, FrameType], None]
    """Takes a module's name, and the frame that is about to import it."""

LEGACY = "legacy code"
ORIGINAL = "__from_tensorflow_1_15__"
"""Stands for the modules of TensorFlow 1.15 itself, each of which has a global of this name."""
OLD_KERAS = "__from_standalone_keras__"
"""Stands likewise for the modules of Keras before 2.4, which count as legacy code."""
MODERN = "libraries for TensorFlow 2"
PICKLE = "a pickle"
"""Stands for pickle's import of the module that a stored object names."""

_TRIGGERS = ("tensorflow", "tensorflow_estimator", "keras", "tf_keras")
_COMPANIONS_OF_KERAS = ("keras_applications", "keras_preprocessing")
# Today's releases of these are written for TensorFlow 2.
_MODERN = frozenset({
    *_TRIGGERS, "estimator_kit", "jax", "tensorboard", "tf_slim", "keras_hub",
    "tensorflow_addons", "tensorflow_datasets", "tensorflow_hub", "tensorflow_io",
    "tensorflow_io_gcs_filesystem", "tensorflow_probability", "tensorflow_ranking",
    "tensorflow_serving", "tensorflow_text",
})  # fmt: skip
# These know today's NumPy, and some count on what it refuses or exports.
_NUMERIC = _MODERN | {
    "array_api_compat", "dask", "h5py", "matplotlib", "numba", "numpy", "pandas", "pyarrow",
    "scipy", "sklearn",
}  # fmt: skip
_GENERATED_FOR_OPS = "Python wrappers around TensorFlow ops."
"""Begins the code that `tf.load_op_library` writes and runs, in a module without a file."""
_ROOT = __file__[: __file__.rindex(f"estimator_kit{os.sep}compat")]
_BUILDERS = tuple(f"{_ROOT}{name}{os.sep}" for name in ("model_fns", "input_fns"))

_watchers: list[Watcher] = []
_resolvers: dict[str, dict[str, Resolver]] = {}
_stars: dict[str, Callable[[ModuleType], Any]] = {}
_tensorflow_users: set[str] = set()
_waiting_action: Callable[[], None] | None = None
_real_import: Any = None
_real_import_module: Any = None


def is_applied() -> bool:
    """Returns whether Python's two import functions have been replaced."""
    return _real_import is not None


def before_tensorflow_loads(action: Callable[[], None]) -> None:
    """Has `action` called at the first import of TensorFlow or Keras, before either loads.

    It takes the place of any action that is still waiting.
    """
    global _waiting_action
    _waiting_action = action
    _replace_import_functions()


def run_waiting_action() -> None:
    """Calls now, and only once, what `before_tensorflow_loads` was given."""
    global _waiting_action
    action, _waiting_action = _waiting_action, None
    if action is not None:
        action()


def watch_imports(watcher: Watcher) -> None:
    """Has `watcher` called before each import, except those within TensorFlow and its Keras."""
    _watchers.append(watcher)
    _replace_import_functions()


def stop_watching(watcher: Watcher) -> None:
    """Undoes `watch_imports`, unless another thread has done so."""
    _watchers[:] = [each for each in _watchers if each is not watcher]


def register(package: str, resolver: Resolver, importer: str = LEGACY) -> None:
    """Has `resolver` answer an importer's imports of a package and its modules.

    `importer` is LEGACY, ORIGINAL, OLD_KERAS, MODERN, PICKLE or the name of a library.
    """
    _resolvers.setdefault(package, {})[importer] = resolver
    _replace_import_functions()


def has_resolver(package: str, importer: str) -> bool:
    """Returns whether `register` has been called for this package and importer."""
    return importer in _resolvers.get(package, {})


def register_star(module: str, names: Callable[[ModuleType], Any]) -> None:
    """Has `from module import *` read from what `names` returns, for code that expects NumPy 1."""
    _stars[module] = names
    _replace_import_functions()


def expects_numpy_1(module: Mapping[str, Any]) -> bool:
    """Returns whether these globals belong to code that may be written for NumPy 1."""
    is_current = str(module.get("__name__")).partition(".")[0] in _NUMERIC or is_a_builder(module)
    return ORIGINAL in module or OLD_KERAS in module or not is_current


def is_modern(module: Mapping[str, Any]) -> bool:
    """Returns whether these globals belong to a library that is written for TensorFlow 2."""
    if OLD_KERAS in module:
        return False
    if "__file__" not in module and str(module.get("__doc__")).startswith(_GENERATED_FOR_OPS):
        return True
    return str(module.get("__name__")).partition(".")[0] in _MODERN or is_a_builder(module)


def has_imported_tensorflow(module: Mapping[str, Any]) -> bool:
    """Returns whether any module of the same package has done so, as legacy code."""
    return str(module.get("__name__")).partition(".")[0] in _tensorflow_users


def loads_tensorflow(name: str) -> bool:
    """Returns whether the module `name` loads TensorFlow, or came with it."""
    return name.partition(".")[0] in (*_TRIGGERS, *_COMPANIONS_OF_KERAS)


def is_a_builder(module: Mapping[str, Any]) -> bool:
    """Returns whether these globals belong to our `model_fns` or `input_fns`.

    It goes by path, as a legacy project may have a `model_fns` of its own.
    """
    return str(module.get("__file__")).startswith(_BUILDERS)


def resolver_for(name: str, importer: Mapping[str, Any]) -> Resolver | None:
    """Returns what answers an import of `name` by the code with those globals, or None for Python.

    If the import loads TensorFlow, the action that waits for that runs first.
    """
    if loads_tensorflow(name):
        run_waiting_action()
        if "__name__" in importer and expects_numpy_1(importer):
            _tensorflow_users.add(str(importer["__name__"]).partition(".")[0])
    choices = _resolvers.get(name.partition(".")[0])
    if not choices:
        return None
    if f"{name}.".startswith(("keras.src.", "keras.api.")) and "keras.src" in sys.modules:
        return None  # On TensorFlow 2.15, that is where pickles find the parts of tf.keras.
    for mark in (ORIGINAL, OLD_KERAS):
        if mark in importer:
            return choices.get(mark) or choices.get(LEGACY)
    library = str(importer.get("__name__")).partition(".")[0]
    if library in choices:
        return choices[library]
    return choices.get(MODERN if is_modern(importer) else LEGACY)


def import_plainly(name: str, wanted: Sequence[str]) -> ModuleType:
    """Is the resolver that changes nothing."""
    # A list that is not empty gets the module itself, rather than its top package.
    return _real_import(name, None, None, [*wanted, "__name__"], 0)


def _import(
    name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
) -> ModuleType:
    """Takes the place of `builtins.__import__`, which every import statement calls."""
    try:
        if not _is_part_of_tensorflow(globals or {}):  # It has tens of thousands of imports.
            _tell_watchers("." * level + name, globals)
        importer = globals or _callers_globals()
        resolver = None if level else resolver_for(name, importer)
        # Pickle's C code gives an empty list, which no import statement does.
        if fromlist == [] or importer.get("__name__") == "pickle":
            for_pickles = _resolvers.get(name.partition(".")[0], {}).get(PICKLE)
            if for_pickles and not is_modern(importer) and (stored := for_pickles(name, ())):
                return stored
        if resolver is None:
            module = _real_import(name, globals, locals, fromlist, level)
            import_hooks.catch_up()
            is_star = name in _stars and fromlist == ("*",) and not level
            if is_star and expects_numpy_1(globals or {}):
                return _stars[name](module)
            return module
        module = resolver(name, fromlist or ())
        if fromlist:
            return module
        return resolver(name.partition(".")[0], ())  # `import a.b` binds `a`.
    except BaseException as error:
        leave_out_this_frame(error)
        raise


def _import_module(name: str, package: str | None = None) -> ModuleType:
    """Takes the place of `importlib.import_module`."""
    if not is_applied():  # TensorFlow's modules pickle as a call of this, for any process.
        return importlib.import_module(name, package)
    _tell_watchers(name)
    resolver = resolver_for(name, _callers_globals())
    return resolver(name, ()) if resolver else _real_import_module(name, package)


def _is_part_of_tensorflow(module: Mapping[str, Any]) -> bool:
    """Returns whether these globals belong to today's TensorFlow, Estimator or Keras."""
    is_old = ORIGINAL in module or OLD_KERAS in module
    return not is_old and str(module.get("__name__")).partition(".")[0] in _TRIGGERS


def _tell_watchers(name: str, importers_globals: Any = None) -> None:
    """Gives each watcher the module's name and the frame that imports it."""
    importer = sys._getframe(1).f_back
    statement = importer
    while statement and importers_globals and statement.f_globals is not importers_globals:
        statement = statement.f_back  # Past others' wrappers of `__import__`.
    importer = statement or importer
    told: list[Watcher] = []
    # One watcher may add another, which must hear of this import too.
    while importer and (untold := [each for each in _watchers if each not in told]):
        told += untold
        for watcher in untold:
            watcher(name, importer)


def _callers_globals() -> Mapping[str, Any]:
    caller = sys._getframe(1).f_back
    return caller.f_globals if caller else {}


def leave_out_this_frame(error: BaseException) -> None:
    """Drops the calling handler's frame from the traceback. A bare `raise` must follow."""
    if error.__traceback__:
        error.__traceback__ = error.__traceback__.tb_next


def _replace_import_functions() -> None:
    global _real_import, _real_import_module
    if is_applied():
        return
    # A warning at import then names the user's line, as Python skips frames of such a name.
    _import.__code__ = _import.__code__.replace(co_filename=f"{__file__} (importlib._bootstrap)")
    _real_import, _real_import_module = builtins.__import__, importlib.import_module
    vars(builtins)["__import__"] = _import
    importlib.import_module = _import_module
