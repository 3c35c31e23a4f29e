"""Finds Python 2's syntax, and rewrites it just enough for the rest of a file to be parsed."""

import re
from collections.abc import Iterator
from typing import NamedTuple


class Form(NamedTuple):
    """One piece of Python 2's syntax: its pattern, a replacement that parses, and the fix."""

    name: str
    pattern: str
    stand_in: str
    fix: str


_STRING_OR_COMMENT = re.compile(
    r"""(?s)#[^\n]*|(?P<quote>\'\'\'|\"\"\"|'|")(?:\\.|(?!(?P=quote))[^\\])*(?P=quote)"""
)
# No form can match within these.
_PLAIN_STRING = re.compile(
    r"""(?a)(['"])((\.*[A-Za-z_][\w./]*(?<![uU][rR]))|[1-9]?\d?(\.\d*)*)\1"""
)
_STATEMENT = r"(?m)((?:^|[:;])[ \t]*)"
_NESTED = r"\((?:[^()]|\([^()]*\))*\)"
_FORMS = (
    Form("print", _STATEMENT + r"print(?:[ \t]*>>|\b(?=[ \t]*[\w'\"\[{`\\-]))", r"\1print, ",
         "Call print(...)."),
    Form("exec", _STATEMENT + r"exec[ \t]+(?=[\w'\"])", r"\1exec, ", "Call exec(...)."),
    Form("except X, e", rf"(?m)^([ \t]*except\b[ \t]*(?:[\w.]+|{_NESTED}))[ \t]*,(?=[ \t]*\w+\s*:)",
         r"\1 as ", "Write `except X as e`."),
    Form("raise X, text", _STATEMENT + r"raise(?=[ \t]+[\w.]+[ \t]*,)", r"\1_, ",
         "Write `raise X(text)`."),
    Form("backticks", r"`([^`\n]*)`", r"(\1)", "Call repr(...)."),
    Form("<>", r"<>", "!=", "Write `!=`."),
    Form("a long literal", r"(?<![\w.])(\d+|0[xX][\da-fA-F]+)[lL]\b", r"\1", "Leave out the L."),
    Form("an octal literal", r"(?<![\w.])(?<![\d.][eE][+-])0+(?=[1-9]\d*(?![\w.]))", "",
         "Write 0o755 for 0755."),
    Form("ur'...'", r"(?i)\bur(?=['\"])", "r", "Leave out the u."),
    Form("a tuple parameter", rf"\b(lambda[ \t]*){_NESTED}", r"\1 _", "Unpack it in the body."),
    Form("a tuple parameter", r"\b(def \w+\((?:[\w \t]*,)*[ \t]*)\([\w \t,]*\)", r"\1_",
         "Unpack it in the body."),
    Form("async as a name", r"\basync(?=[ \t]*[=,)])", "_", "Rename it."),
    Form("True or False as a variable", r"(?m)^([ \t]*)(True|False)(?=[ \t]*=[^=])", r"\1_",
         "Leave the line out."),
)  # fmt: skip
TABS = Form("tabs mixed with spaces", "", "", "Indent with spaces only.")
ESCAPE = Form("a backslash before U, u or N", "", "", "Double it, or put r before the string.")


def rewritten(text: str) -> tuple[str, list[tuple[int, Form]]]:
    """Returns code that Python 3 may parse, and each form that was replaced, with its line.

    Lines keep their numbers. Comments are removed, and all strings but single words and versions
    are emptied, so the code is not to be run.
    """
    code = _STRING_OR_COMMENT.sub(_emptied, text).expandtabs()
    found = []
    for form in _FORMS:
        found += [(line, form) for line in _lines_with(form.pattern, code)]
        code = re.sub(form.pattern, form.stand_in, code)
    return code, found


def _emptied(match: re.Match[str]) -> str:
    if _PLAIN_STRING.fullmatch(match[0]):
        return match[0]
    breaks = "\n" * match[0].count("\n")
    return f'"""{breaks}""" ' if match["quote"] else ""


def _lines_with(pattern: str, code: str) -> Iterator[int]:
    line, position = 1, 0
    for match in re.finditer(pattern, code):
        line += code.count("\n", position, match.start())
        position = match.start()
        yield line
