"""Names the cure for an error that comes of the differences between Python 2 and 3."""

import contextlib
import os
import re
import sys
import traceback
import warnings
from typing import Any

from estimator_kit.compat.legacy.python2 import choice, introspection
from estimator_kit.compat.patches import Patch, Scope

_WARNINGS = Patch(
    "warnings:_showwarnmsg",
    Scope.PYTHON2,
    "Explains a comparison of bytes with text in the project, and hides those of libraries",
    on_demand=True,
)
_TEXT_AGAINST_BYTES = re.compile(
    r"bytes-like object is required|must be (str|bytes)(,| or .*,) not (bytes|str)"
    r"|can't concat str to bytes|concatenate str \(not \"bytes\"\)|expected (str|bytes)\b.*bytes"
    r"|(string|bytes) pattern on a|first arg must be (str|bytes)|must be encoded before hashing"
    r"|has type (str|<class 'str'>), but expected one of|expected bytes|bytes is not JSON"
    r"|keys must be str.*not bytes|expected string of length 1, but int|argument must be a bytes"
    r"|requires string as left operand, not bytes|string argument expected, got 'bytes'"
    r"|between instances of '(str|bytes)' and '(str|bytes)'|codec can't (de|en)code"
    r"|Can't mix strings and bytes|integer or bytes-like object, not 'str'|^b['\"]"  # A KeyError.
)
_MISSING = re.compile(
    r"name '(xrange|unicode|unichr|basestring|long|raw_input|reduce|reload|execfile|cmp)' is"
    r"|No module named '(cPickle|c?StringIO|Queue|ConfigParser|urllib2|urlparse|httplib|commands"
    r"|__builtin__|thread|sets)'|no attribute '(iter(items|keys|values)|has_key|maxint)'"
    r"|cannot import name '(izip|imap|ifilter|izip_longest)'"
    r"|'(map|zip|filter|dict_keys|dict_values|dict_items)'( has no len| object (is not|has no))"
    r"|'range' object (does not support item|has no attribute)|concatenate list \(not \"(range|map)"
    r"|for \+: '(range|map|dict_keys|dict_values|dict_items)'"
)
_CONVERT = (
    "In Python 2 text and bytes were one type, and this line mixes them. TensorFlow, and a file "
    "that is open in binary, give bytes. Put tf.compat.as_str(...) or tf.compat.as_bytes(...) "
    "around the value, which both Pythons accept."
)


def for_error(error: BaseException, switch: str) -> str | None:
    """Returns a line to show below an error, or None. `switch` says how to turn Python 2 on."""
    if not choice.is_chosen():
        return f"This looks like Python 2 code. {switch}." if _is_of_python_2(error) else None
    files = [frame.f_code.co_filename for frame, _ in traceback.walk_tb(error.__traceback__)]
    are_converted = [file in introspection.converted_files for file in files]
    if any(are_converted) and _TEXT_AGAINST_BYTES.search(str(error)):
        return _CONVERT
    is_elsewhere = isinstance(error, SyntaxError) or not any(are_converted[-1:])
    if is_elsewhere and _is_of_python_2(error):
        return (
            "This looks like Python 2 code that was not converted. Installed packages are not, "
            f"unless you name them: {choice.VARIABLE}=trainer,helpers"
        )
    return None


def warn_of_bytes_against_text() -> None:
    """Has a failed search for bytes among texts explained, which Python reports under `-b`."""
    if sys.flags.bytes_warning:
        _WARNINGS.wrap(_show_warning)


def _show_warning(real: Any, warning: warnings.WarningMessage) -> None:
    if warning.category is not BytesWarning:
        real(warning)
    elif warning.filename in introspection.converted_files:
        warning.message = BytesWarning(f"{warning.message}. {_CONVERT}")
        real(warning)


def _is_of_python_2(error: BaseException) -> bool:
    if isinstance(error, SyntaxError):
        return _parses_as_python_2(error.filename)
    if isinstance(error, ModuleNotFoundError) and _is_beside_its_importer(error):
        return True
    return bool(_MISSING.search(str(error)))


def _parses_as_python_2(path: str | None) -> bool:
    from estimator_kit.compat.legacy.python2 import conversion

    with contextlib.suppress(OSError, SyntaxError), open(path or "", "rb") as file:
        conversion.compile_file(file.read(), file.name, is_in_a_package=False)
        return True
    return False


def _is_beside_its_importer(error: ModuleNotFoundError) -> bool:
    """Returns whether the import was an implicit relative one."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    importer = frames[-1].f_globals if frames else {}
    if not importer.get("__package__") or not error.name:
        return False
    stem = os.path.join(os.path.dirname(importer.get("__file__") or ""), error.name)
    return os.path.isfile(f"{stem}.py") or os.path.isfile(f"{stem}/__init__.py")
