"""The reading of bytecode, on whichever Python runs the tests."""

import sys
import types

import pytest

from estimator_kit.compat.legacy.ecosystem import call_sites

CALLS = [
    "m.f()",
    "m.f(1, key=2)",
    "m.f(*[1], **{'key': 2})",
    "m.f(1 if m else 2, m and 3, 1 < len('ab') < 3, key=lambda: 0)",
    "m.f([x for x in range(3) if x], {x: str(x) for x in 'ab'}, key=f'{m!r}')",
    "print(end='', *[], file=m.f(len('ab'), key=1))",
    "def inner():\n    return m.f(1, key=2)\ninner()",
    "from m import f\nf(1)",
    "from m import f as g\ndef inner():\n    return g(key=1)\nf = 1\nf += 1",
    "from m import *\nf(1)",
    "\n".join(f"name{number} = 0" for number in range(300)) + "\nm.f(key=1)",
]
OTHER_USES = [
    "x = m.f",
    "x = m.f is len",
    "if len is m.f: len('')",
    "id(m.f)",
    "isinstance(m.f, type(len('')))",
    "dict(key=m.f)",
    "x = str({m.f: 1})",
    "x = (m.f, *'ab')",
    "getattr(m, 'f')()",
    "def inner():\n    return m.f\ninner()()",
    "from m import f\nf(1)\ndef inner(x):\n    return x is f",
    "def inner():\n    from m import f as g\n    return g\ninner()",
    "from m import *\nid(f)",
]


@pytest.mark.parametrize("start", ["import m", "import sys; m = sys.modules['m']"])
def test_a_call_is_told_from_other_uses(start, monkeypatch):
    """Python compiles a call differently if the module's name comes from an import."""
    answers = []

    def look_up(name):
        if name != "f":
            raise AttributeError(name)
        answers.append(call_sites.is_for_calling(sys._getframe(1), name))  # noqa: SLF001
        return lambda *args, **kwargs: None

    module = types.ModuleType("m")
    module.__getattr__, module.__all__ = look_up, ["f"]
    monkeypatch.setitem(sys.modules, "m", module)
    for code in CALLS + OTHER_USES:
        answers.clear()
        exec(f"{start}\n{code}", {})
        assert answers == [code in CALLS], code
