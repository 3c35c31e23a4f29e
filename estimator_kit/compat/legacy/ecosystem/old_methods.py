"""Methods that Python, Pillow and pandas have dropped since 2019."""

import functools
import html
from collections.abc import Callable
from typing import Any

from estimator_kit.compat.patches import Patch, Scope


def _calls(name: str) -> Callable[..., Any]:
    """Returns a method that passes its arguments on to the method of today's name."""
    return lambda self, *args, **kwargs: getattr(self, name)(*args, **kwargs)


def _font_size(font: Any, text: str, **settings: Any) -> tuple[int, int]:
    left, _, right, bottom = font.getbbox(text, **settings)
    return right - min(left, 0), bottom


def _text_size(draw: Any, text: str, font: Any = None, **settings: Any) -> tuple[int, int]:
    left, _, right, bottom = draw.textbbox((0, 0), text, font, **settings)
    return right - min(left, 0), bottom


def _as_matrix(table: Any, columns: Any = None) -> Any:
    return (table if columns is None else table[columns]).to_numpy()


def _append(
    table: Any,
    other: Any,
    ignore_index: bool = False,
    verify_integrity: bool = False,
    sort: Any = False,
) -> Any:
    import pandas as pd

    parts = other if isinstance(other, list | tuple) else [other]
    if table.ndim == 2:  # All but tables are rows.
        parts = [x if isinstance(x, pd.DataFrame) else pd.DataFrame([x]) for x in parts]
    return pd.concat(
        [table, *parts],
        ignore_index=ignore_index,
        verify_integrity=verify_integrity,
        sort=bool(sort),
    )


_OF_PANDAS: dict[str, Any] = {
    "append": _append,
    "as_matrix": _as_matrix,
    "iteritems": _calls("items"),
}
_METHODS: dict[str, dict[str, Callable[..., Any]]] = {
    "configparser:RawConfigParser": {"readfp": _calls("read_file")},
    "html.parser:HTMLParser": {"unescape": lambda _, text: html.unescape(text)},
    "pandas:DataFrame": _OF_PANDAS,
    "pandas:Series": _OF_PANDAS,
    "PIL.ImageDraw:ImageDraw": {"textsize": _text_size},
    "PIL.ImageFont:FreeTypeFont": {"getsize": _font_size},
    "PIL.ImageFont:ImageFont": {"getsize": _font_size},
    "threading:Thread": {"isAlive": _calls("is_alive")},
    "unittest:TestCase": {
        "assertAlmostEquals": _calls("assertAlmostEqual"),
        "assertEquals": _calls("assertEqual"),
        "assertNotEquals": _calls("assertNotEqual"),
        "assertNotRegexpMatches": _calls("assertNotRegex"),
        "assertRaisesRegexp": _calls("assertRaisesRegex"),
        "assertRegexpMatches": _calls("assertRegex"),
        "assert_": _calls("assertTrue"),
        "failIf": _calls("assertFalse"),
        "failUnless": _calls("assertTrue"),
    },
    "xml.etree.ElementTree:ElementTree": {"getiterator": _calls("iter")},
}
_PATCHES = {
    Patch(f"{owner}.{','.join(methods)}", Scope.LEGACY, "Has been removed", adds=True): methods
    for owner, methods in _METHODS.items()
}


@functools.cache
def restore() -> None:
    """Gives each class its old methods, once something has imported its module."""
    for patch, methods in _PATCHES.items():
        patch.on_import(functools.partial(patch.set, *methods.values()))
