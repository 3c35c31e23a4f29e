"""Loads the Lambda layers of a model that was saved on Python 3.6 or 3.7.

Keras stores such a layer's function as bytecode, which only that Python can run. Each instruction
is translated into a line of source that works on a list as its stack, and that source is compiled.
"""

import ast
import base64
import binascii
import dis
import inspect
import marshal
import re
import sys
from collections.abc import Callable, Iterator
from types import CodeType
from typing import Any

from estimator_kit.compat.legacy.originals.old_keras import old_marshal
from estimator_kit.compat.legacy.originals.old_keras.old_marshal import Code
from estimator_kit.compat.patches import Patch, Scope
from estimator_kit.contract.errors import UsageError

_TF_KERAS = Patch(
    "keras.utils.generic_utils:func_load",
    Scope.LEGACY,
    "A saved Lambda layer may hold the bytecode of Python 3.6 or 3.7",
)
_LAST_INSTRUCTIONS = ("RETURN_VALUE", "RETURN_CONST", "RAISE", "RERAISE", "JUMP")
_WAY_ROUND = "Build the model with its own code, and call load_weights on the file."

_UNARY = {10: "+", 11: "-", 12: "not ", 15: "~"}
_BINARY = {
    16: "@", 19: "**", 20: "*", 22: "%", 23: "+", 24: "-", 26: "//", 27: "/", 62: "<<", 63: ">>",
    64: "&", 65: "^", 66: "|",
}  # fmt: skip
_IN_PLACE = {
    17: "@", 28: "//", 29: "/", 55: "+", 56: "-", 57: "*", 59: "%", 67: "**", 75: "<<", 76: ">>",
    77: "&", 78: "^", 79: "|",
}  # fmt: skip
_COMPARISONS = ("<", "<=", "==", "!=", ">", ">=", "in", "not in", "is", "is not")
_TAKE = "_a = _s[_len(_s) - {n}:]; del _s[_len(_s) - {n}:]; "
_CALL = _TAKE + "_s[-1] = _s[-1](*_a)"
# What each opcode does. `_s` is the stack, `_to` the next instruction, and `n` the argument.
_SOURCE = {
    **{code: f"_s[-1] = {sign}_s[-1]" for code, sign in _UNARY.items()},
    **{code: f"_a = _s.pop(); _s[-1] = _s[-1] {sign} _a" for code, sign in _BINARY.items()},
    **{code: f"_a = _s.pop(); _s[-1] {sign}= _a" for code, sign in _IN_PLACE.items()},
    1: "_s.pop()",  # POP_TOP
    2: "_s.insert(-1, _s.pop())",  # ROT_TWO
    3: "_s.insert(-2, _s.pop())",  # ROT_THREE
    4: "_s += _s[-1:]",  # DUP_TOP
    5: "_s += _s[-2:]",  # DUP_TOP_TWO
    25: "_a = _s.pop(); _s[-1] = _s[-1][_a]",  # BINARY_SUBSCR
    60: "_s[-2][_s[-1]] = _s[-3]; del _s[-3:]",  # STORE_SUBSCR
    68: "_s[-1] = _builtins.iter(_s[-1])",  # GET_ITER
    80: "_to, _a = _loops.pop(); del _s[_a:]",  # BREAK_LOOP
    83: "return _s.pop()",  # RETURN_VALUE
    86: "_s.append((yield _s.pop()))",  # YIELD_VALUE
    87: "_loops.pop()",  # POP_BLOCK
    92: "[*_a] = _s.pop(); [{blanks}] = _a; _s += _a[::-1]",  # UNPACK_SEQUENCE
    # FOR_ITER. The stack itself stands for the end.
    93: "_a = _builtins.next(_s[-1], _s); _to = {ahead} if _a is _s else _to; "
    "_s.pop() if _a is _s else _s.append(_a)",
    95: "_s[-1].{name} = _s[-2]; del _s[-2:]",  # STORE_ATTR
    100: "_s.append({constant})",  # LOAD_CONST
    102: _TAKE + "_s.append((*_a,))",  # BUILD_TUPLE
    103: _TAKE + "_s.append(_a)",  # BUILD_LIST
    105: _TAKE.replace("{n}", "2 * {n}")  # BUILD_MAP
    + "_s.append(_builtins.dict(_builtins.zip(_a[::2], _a[1::2])))",
    106: "_s[-1] = _s[-1].{name}",  # LOAD_ATTR
    107: "_a = _s.pop(); _s[-1] = _s[-1] {comparison} _a",  # COMPARE_OP
    # IMPORT_NAME
    108: "_s[-2:] = [_builtins.__import__('{name}', _builtins.globals(), None, _s[-1], _s[-2])]",
    109: "_s.append(_s[-1].{name})",  # IMPORT_FROM
    110: "_to = {ahead}",  # JUMP_FORWARD
    111: "_to = (_s.pop(), _to)[1] if _s[-1] else {n}",  # JUMP_IF_FALSE_OR_POP
    112: "_to = {n} if _s[-1] else (_s.pop(), _to)[1]",  # JUMP_IF_TRUE_OR_POP
    113: "_to = {n}",  # JUMP_ABSOLUTE
    114: "_to = _to if _s.pop() else {n}",  # POP_JUMP_IF_FALSE
    115: "_to = {n} if _s.pop() else _to",  # POP_JUMP_IF_TRUE
    116: "_s.append({name})",  # LOAD_GLOBAL
    120: "_loops.append(({ahead}, _len(_s)))",  # SETUP_LOOP
    124: "_s.append({local})",  # LOAD_FAST
    125: "{local} = _s.pop()",  # STORE_FAST
    130: "raise _s[-{n}]",  # RAISE_VARARGS
    131: _CALL,  # CALL_FUNCTION
    # MAKE_FUNCTION. Its code is already a function here, and only defaults are left to give it.
    132: "_s.pop(); _k = _s.pop(); {n} & 8 and _s.pop(); {n} & 4 and _s.pop(); "
    "_k.__kwdefaults__ = _s.pop() if {n} & 2 else None; "
    "_k.__defaults__ = _s.pop() if {n} & 1 else None; _s.append(_k)",
    133: _TAKE + "_s.append(_builtins.slice(*_a))",  # BUILD_SLICE
    135: "_s.append(None)",  # LOAD_CLOSURE. A nested function finds the variable by its name.
    136: "_s.append({cell})",  # LOAD_DEREF
    137: "{cell} = _s.pop()",  # STORE_DEREF
    141: "_k = _s.pop(); "  # CALL_FUNCTION_KW
    + _TAKE
    + "_s[-1] = _s[-1](*_a[:-_len(_k)], **_builtins.dict(_builtins.zip(_k, _a[-_len(_k):])))",
    # CALL_FUNCTION_EX
    142: "_k = _s.pop() if {n} & 1 else {{}}; _a = _s.pop(); _s[-1] = _s[-1](*_a, **_k)",
    144: "pass",  # EXTENDED_ARG
    145: "_a = _s.pop(); _s[-{n}].append(_a)",  # LIST_APPEND
    149: _TAKE + "_s.append([_y for _x in _a for _y in _x])",  # BUILD_LIST_UNPACK
    152: _TAKE + "_s.append((*[_y for _x in _a for _y in _x],))",  # BUILD_TUPLE_UNPACK
    # BUILD_CONST_KEY_MAP
    156: "_k = _s.pop(); " + _TAKE + "_s.append(_builtins.dict(_builtins.zip(_k, _a)))",
    160: "_s[-1] = _s[-1].{name}",  # LOAD_METHOD
    161: _CALL,  # CALL_METHOD
}
_SOURCE[158] = _SOURCE[152]  # BUILD_TUPLE_UNPACK_WITH_CALL
_LOAD_CONST, _EXTENDED_ARG, _RETURN_VALUE = 100, 144, 83


def restore_for_tf_keras() -> None:
    """Has `tf.keras` load such layers too."""
    _TF_KERAS.wrap(load_function)


def load_function(load: Callable[..., Any], code: Any, *args: Any, **kwargs: Any) -> Any:
    """Calls Keras's `func_load`, with the stored code translated if it needs that."""
    if isinstance(code, tuple | list):  # With its defaults and its closure.
        return load([_translated(code[0]), *code[1:]], *args, **kwargs)
    return load(_translated(code), *args, **kwargs)


def _translated(stored: str) -> str:
    """Returns stored code for this Python. Keras has stored it in Base64 since 2.1.2."""
    try:
        data, is_base64 = base64.b64decode(stored.replace("\n", ""), validate=True), True
    except (binascii.Error, ValueError):
        data, is_base64 = stored.encode("raw_unicode_escape"), False
    code = old_marshal.read(data)
    if code is None:
        _check_that_it_is_for_this_python(data)
        return stored
    data = marshal.dumps(_compiled(code))
    return base64.b64encode(data).decode() if is_base64 else data.decode("latin-1")


def _check_that_it_is_for_this_python(data: bytes) -> None:
    """Refuses the code of another Python, which would fail obscurely or crash the process."""
    try:
        code = marshal.loads(data)
        is_ours = isinstance(code, CodeType) and _has_our_instructions(code, data)
    except (EOFError, LookupError, SystemError, TypeError, ValueError):
        is_ours = False
    if not is_ours:
        this = "{}.{}".format(*sys.version_info)
        raise UsageError(
            "This model stores a function, as for a Lambda layer, in the bytecode of another "
            f"Python, which Python {this} cannot run. {_WAY_ROUND}"
        )


def _has_our_instructions(code: CodeType, data: bytes) -> bool:
    """Returns whether code that could be read from `data` is also in this Python's instructions."""
    instructions = list(dis.get_instructions(code))
    # Python empties what it takes for an instruction's cache, whose size differs by release.
    if code.co_code not in data or not instructions[-1].opname.startswith(_LAST_INSTRUCTIONS):
        return False
    if any(each.opname == "CACHE" or each.opname.startswith("<") for each in instructions):
        return False
    # Before 3.10, jumps counted bytes, and the table of lines had another form.
    has_our_lines = max((end for _, end, _ in code.co_lines()), default=0) == len(code.co_code)
    if not has_our_lines and any(each.opcode in dis.hasjabs + dis.hasjrel for each in instructions):
        return False
    inner = [each for each in code.co_consts if isinstance(each, CodeType)]
    return all(_has_our_instructions(each, data) for each in inner)


def _compiled(code: Code) -> CodeType:
    """Returns code for this Python that does the same, and has the same free variables."""
    lines = [f"def _outer({', '.join(code.free_names)}):", *_indented(_function(code))]
    found = compile("\n".join(lines), f"<saved from {code.file}:{code.line}>", "exec")
    for _ in ("_outer", "_function"):
        found = next(each for each in found.co_consts if isinstance(each, CodeType))
    return found.replace(co_name=code.name)


def _function(code: Code) -> Iterator[str]:
    """Yields the lines that define the function, under the name `_function`."""
    if code.instructions[-1] == _RETURN_VALUE:  # Since 3.6, each opcode has an argument after it.
        raise _cannot_translate(code, "is from Python 3.5 or older")
    yield f"def _function({_parameters(code)}):"
    if code.free_names:
        yield f" nonlocal {', '.join(code.free_names)}"
    yield " import builtins as _builtins"
    yield " _s, _loops, _to, _len = [], [], 0, _builtins.len"
    yield " while True:"
    prefix = 0
    for offset in range(0, len(code.instructions), 2):
        opcode, argument = code.instructions[offset], prefix | code.instructions[offset + 1]
        prefix = argument << 8 if opcode == _EXTENDED_ARG else 0
        yield f"  if _to == {offset}:"
        yield f"   _to = {offset + 2}"
        yield from _indented(_instruction(code, offset, opcode, argument), 3)


def _instruction(code: Code, offset: int, opcode: int, argument: int) -> Iterator[str]:
    if opcode not in _SOURCE:
        raise _cannot_translate(code, f"has an instruction that is not supported (number {opcode})")
    if opcode == _LOAD_CONST and isinstance(code.constants[argument], Code):
        yield from _function(code.constants[argument])
        yield "_s.append(_function)"
        return
    fields: dict[str, Callable[[], object]] = {
        "n": lambda: argument,
        "ahead": lambda: offset + 2 + argument,
        "blanks": lambda: "_k," * argument,
        "cell": lambda: (code.cell_names + code.free_names)[argument],
        "comparison": lambda: _COMPARISONS[argument],
        "constant": lambda: ast.unparse(ast.Constant(code.constants[argument])),
        "local": lambda: _variable(code.local_names[argument]),
        "name": lambda: code.names[argument],
    }
    source = _SOURCE[opcode]
    yield source.format(**{name: fields[name]() for name in re.findall(r"{(\w+)}", source)})


def _parameters(code: Code) -> str:
    names = map(_variable, code.local_names)
    positional = [next(names) for _ in range(code.positional_count)]
    keyword_only = [next(names) for _ in range(code.keyword_only_count)]
    if code.flags & inspect.CO_VARARGS:
        positional.append(f"*{next(names)}")
    elif keyword_only:
        positional.append("*")
    if code.flags & inspect.CO_VARKEYWORDS:
        keyword_only.append(f"**{next(names)}")
    return ", ".join([*positional, *keyword_only])


def _variable(name: str) -> str:
    return "_iterator" if name == ".0" else name  # A comprehension's argument.


def _indented(lines: Iterator[str], depth: int = 1) -> Iterator[str]:
    return (" " * depth + line for line in lines)


def _cannot_translate(code: Code, reason: str) -> UsageError:
    return UsageError(
        f"This model stores the function {code.name}, from {code.file}:{code.line}, as bytecode "
        f"that {reason}. {_WAY_ROUND}"
    )
