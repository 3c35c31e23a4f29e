"""Reads from bytecode whether a function is only called, or also compared, stored or passed on."""

import bisect
import dis
import sys
from collections.abc import Iterator
from types import CodeType, FrameType

_CALLS = ("CALL", "CALL_KW", "CALL_FUNCTION", "CALL_FUNCTION_KW", "CALL_FUNCTION_EX", "CALL_METHOD")
_LOADS_OF_ATTRIBUTES = ("LOAD_ATTR", "LOAD_METHOD")
_LOADS_OF_VARIABLES = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_FAST", "LOAD_DEREF")
# These releases put an empty slot below the function, which the call takes off the stack too.
_SLOTS_BELOW_A_FUNCTION = 1 if (3, 11) <= sys.version_info[:2] <= (3, 12) else 0

# By id, as hashing a code object reads all of it. Each entry keeps its code, and so its id, alive.
_known: dict[tuple[int, int, str], tuple[CodeType, bool]] = {}
_spelled_out: dict[tuple[int, int, str], tuple[CodeType, bool]] = {}


def is_for_calling(frame: FrameType, name: str) -> bool:
    """Returns whether the frame, which is looking up a module's `name`, will only call it.

    That holds for `module.name(...)`, and for `from module import name` in code that only calls it.
    """
    site = (id(frame.f_code), frame.f_lasti, name)
    if site not in _known:
        _known[site] = (frame.f_code, _is_for_calling(frame.f_code, frame.f_lasti, name))
    return _known[site][1]


def is_spelled_out(frame: FrameType, name: str) -> bool:
    """Returns whether the frame itself is looking up a module's `name`.

    A function in C that it has called, such as `pickle.dumps`, has no frame of its own.
    """
    site = (id(frame.f_code), frame.f_lasti, name)
    if site not in _spelled_out:
        steps = _steps(frame.f_code)
        # During a call, the offset may lie in the cache that follows the step.
        lookup = steps[_index(steps, frame.f_lasti + 1) - 1]
        is_a_lookup = lookup.opname in (*_LOADS_OF_ATTRIBUTES, "IMPORT_FROM")
        answer = _is_star(lookup) or (is_a_lookup and lookup.argval == name)
        _spelled_out[site] = (frame.f_code, answer)
    return _spelled_out[site][1]


def only_calls(code: CodeType, variable: str) -> bool:
    """Returns whether the code, with its functions, uses the variable for nothing but calls."""
    for part in with_nested(code):
        if variable in (*part.co_names, *part.co_varnames, *part.co_cellvars, *part.co_freevars):
            steps = _steps(part)
            for index, step in enumerate(steps):
                is_a_use = step.opname in _LOADS_OF_VARIABLES and step.argval == variable
                if is_a_use and not _is_called(steps, index):
                    return False
    return True


def with_nested(code: CodeType) -> Iterator[CodeType]:
    """Yields the code, and that of all functions and classes within it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from with_nested(constant)


def _is_for_calling(code: CodeType, offset: int, name: str) -> bool:
    steps = _steps(code)
    index = _index(steps, offset)
    lookup = steps[index]
    if _is_star(lookup):
        return only_calls(code, name)
    if lookup.opname == "IMPORT_FROM" and lookup.argval == name:
        return only_calls(code, steps[index + 1].argval)  # The next step stores it.
    is_of_the_name = lookup.opname in _LOADS_OF_ATTRIBUTES and lookup.argval == name
    return is_of_the_name and _is_called(steps, index)


def _is_star(step: dis.Instruction) -> bool:
    return step.opname == "IMPORT_STAR" or step.argrepr == "INTRINSIC_IMPORT_STAR"


def _is_called(steps: list[dis.Instruction], index: int) -> bool:
    """Follows the value that a step loads until it leaves the stack, and tells if it was called."""
    load = steps[index]
    usual_growth = 0 if load.opname in _LOADS_OF_ATTRIBUTES else 1
    if dis.stack_effect(load.opcode, load.arg) > usual_growth:
        return True  # It also makes the second slot that a call needs.
    index, slots_above = index + 1, 0
    while index < len(steps):
        step = steps[index]
        # All ways through an expression leave the same stack, and forward jumps never loop.
        jumps = step.opcode in (*dis.hasjrel, *dis.hasjabs) and step.argval > step.offset
        slots_above += dis.stack_effect(step.opcode, step.arg, jump=jumps)
        if step.opname in _CALLS and slots_above <= 0:
            return slots_above == -_SLOTS_BELOW_A_FUNCTION  # The result is where the call began.
        if slots_above < 0:
            return False
        index = _index(steps, step.argval) if jumps else index + 1
    return False


def _steps(code: CodeType) -> list[dis.Instruction]:
    return [each for each in dis.get_instructions(code) if each.opname != "EXTENDED_ARG"]


def _index(steps: list[dis.Instruction], offset: int) -> int:
    return bisect.bisect_left(steps, offset, key=lambda each: each.offset)
