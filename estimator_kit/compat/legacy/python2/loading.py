"""Has Python compile the project's own files as Python 2, whichever way it loads them.

No `.pyc` file is read or written for them, so a run without the flag never meets converted code.
"""

import functools
import os
import random
from importlib.machinery import SourceFileLoader
from types import CodeType
from typing import Any

from estimator_kit.compat.legacy import own_code, redirect
from estimator_kit.compat.legacy.originals.quiet_loader import QuietLoader
from estimator_kit.compat.legacy.python2 import advice, choice, introspection
from estimator_kit.compat.patches import Patch, Scope

_MODULES = Patch(
    "importlib.machinery:SourceFileLoader.get_code",
    Scope.PYTHON2,
    "Converts a module of the project, and leaves its `.pyc` file alone",
)
_SCRIPTS = Patch(
    "runpy:compile",
    Scope.PYTHON2,
    "Converts the script that `run_path` runs, as in a spawned process",
    adds=True,
)
_RANDOM = Patch(
    "random:Random._randbelow",
    Scope.PYTHON2,
    "Has a seed give Python 2's `shuffle`, `choice`, `sample` and `randint`",
)
_WITHOUT_B = "Takes a binary file that was opened without `b`, as to copy a model to a bucket"
_READING = Patch("python.lib.io.file_io:FileIO.read", Scope.PYTHON2, _WITHOUT_B)
_WRITING = Patch("python.lib.io.file_io:FileIO.write", Scope.PYTHON2, _WITHOUT_B)
_OURS = __file__[: __file__.rindex(f"{os.sep}compat{os.sep}")] + os.sep
_GENERATED = "__autograph_generated_file"  # It is Python 3, and stands in the temporary folder.
_EXACT_IN_A_FLOAT = 2**53

_usual_code = SourceFileLoader.get_code
_is_on = False


def turn_on() -> None:
    """Converts each of the project's files that is loaded from now on."""
    global _is_on
    if _is_on:
        return
    _is_on = True
    _MODULES.set(_code_of_module)
    _SCRIPTS.set(_compile_for_runpy)
    _RANDOM.wrap(_random_below)
    _READING.on_import(lambda: _READING.wrap(_read_text_or_else_bytes))
    _WRITING.on_import(lambda: _WRITING.wrap(_write_any_text))
    introspection.show_converted_code()
    advice.warn_of_bytes_against_text()


def compile_script(source: bytes, path: str) -> CodeType:
    """Compiles a script, as Python 2 if that is turned on and the script is the project's."""
    if _is_on and is_the_projects(path):
        return _converted(source, path, is_in_a_package=False)
    return compile(source, path, "exec", dont_inherit=True)


def is_the_projects(path: str, module: str = "__main__") -> bool:
    """Returns whether a file is neither Python's, nor an installed package's, nor ours."""
    if module.partition(".")[0] in choice.installed_packages():
        return True
    path = os.path.abspath(path)
    if os.path.basename(path).startswith(_GENERATED):
        return False
    if path.startswith(_OURS) or not own_code.is_own({"__file__": path, "__name__": module}):
        return False
    # `pip install --target` puts packages in any folder, and lists them there.
    depth = module.count(".") + path.endswith("__init__.py")
    folder, top = os.path.split(path)
    for _ in range(depth):
        folder, top = os.path.split(folder)
    return top not in _installed_in(folder)


@functools.cache
def _installed_in(folder: str) -> set[str]:
    """Returns the names of the files and folders that an installer has put in this one."""
    import glob

    names: set[str] = set()
    for record in glob.glob(os.path.join(glob.escape(folder), "*.dist-info", "RECORD")):
        with open(record, encoding="utf-8") as file:
            names.update(line.partition(",")[0].partition("/")[0] for line in file)
    return names


def _code_of_module(loader: SourceFileLoader, name: str) -> CodeType | None:
    try:
        is_published = isinstance(loader, QuietLoader)  # Such as 1.15's contrib.
        if is_published or not is_the_projects(loader.path, loader.name):
            return _usual_code(loader, name)
        is_in_a_package = "." in loader.name or loader.is_package(name)
        return _converted(loader.get_data(loader.path), loader.path, is_in_a_package)
    except BaseException as error:
        redirect.leave_out_this_frame(error)
        raise


def _converted(source: bytes, path: str, is_in_a_package: bool) -> CodeType:
    from estimator_kit.compat.legacy.python2 import conversion  # It loads the 2to3 library.

    try:
        return conversion.compile_file(source, path, is_in_a_package)
    except SyntaxError as error:
        raise error.with_traceback(None) from None  # It names the file and the line.


def _compile_for_runpy(source: Any, path: str, *args: Any, **kwargs: Any) -> CodeType:
    return compile_script(source, os.fsdecode(path))


def _random_below(real: Any, generator: random.Random, limit: int) -> int:
    if limit >= _EXACT_IN_A_FLOAT:
        return real(generator, limit)
    return int(generator.random() * limit)


def _read_text_or_else_bytes(real: Any, file: Any, n: int = -1) -> Any:
    """Reads text. Once that fails, the file is taken to be open in binary."""
    try:
        return real(file, n)
    except UnicodeDecodeError as error:
        file._binary_mode = True
        return error.object


def _write_any_text(real: Any, file: Any, file_content: Any) -> Any:
    """Writes text, also one that holds the escaped bytes of a binary file."""
    try:
        return real(file, file_content)
    except UnicodeEncodeError:
        return real(file, file_content.encode("utf-8", "surrogateescape"))
