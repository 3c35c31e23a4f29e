"""Writes the result of `compare`: for a terminal, as JSON, and as Markdown for someone to sign."""

import datetime
import hashlib
import json
import math
import os
import pathlib
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence

from estimator_kit.comparison.differences import DIFFERS, NOT_COMPARED, Comparison
from estimator_kit.comparison.outcome import Stack
from estimator_kit.comparison.request import CompareRequest
from estimator_kit.comparison.sides import Side

FORMAT = 1
_MOST_VARIABLES = 10
_METHOD = (
    "Each side ran the unchanged script up to its first call of an Estimator. Both then got the "
    "same weights, the old side's batches and the same random numbers. Where a step leaves "
    "the order to chance, it reads a variable before it writes it. A difference is "
    "|old - new| / max(1, |old|), and the largest counts. Whole numbers and text must be the same."
)


class Report:
    """The result of one run of `compare`. The constructor reads the sides' files and compares."""

    def __init__(self, request: CompareRequest, old: Side, new: Side) -> None:
        self._request, self._outcome = request, old.outcome
        self._comparison = Comparison(old, new, request.tolerance)
        self._stacks = {"old": old.outcome["stack"], "new": new.outcome.get("stack")}
        self._date = datetime.datetime.now().astimezone().isoformat(timespec="seconds")
        script = pathlib.Path(request.script[0])
        self._digest = hashlib.sha256(script.read_bytes()).hexdigest() if script.is_file() else None

    @property
    def is_equal(self) -> bool:
        """Whether no check differs. What was not compared does not count."""
        return all(each.verdict != DIFFERS for each in self._comparison.checks)

    def as_text(self) -> str:
        """Returns what was run, the table of checks, the notes and a conclusion."""
        rows = [["", "Verdict", "Largest", ""], *self._rows()]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        table = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        facts = [f"{name}: {value}" for name, value in self._facts()]
        ending = [f"note: {each}" for each in self._comparison.notes]
        ending.append(self._conclusion())
        return "\n\n".join("\n".join(lines) for lines in (facts, table, ending))

    def as_json(self) -> str:
        """Returns what `--json` prints, with every step's differences."""
        divergence = self._comparison.first_divergence
        content = {
            "format": FORMAT,
            "equal": self.is_equal,
            "date": self._date,
            "script": self._request.script,
            "script_sha256": self._digest,
            "estimator": self._outcome["estimator"],
            "call": self._outcome["call"],
            "checkpoint": self._outcome["checkpoint"],
            **self._stacks,
            "tolerance": self._request.tolerance,
            "checks": [each._asdict() for each in self._comparison.checks],
            "first_parting": divergence._asdict() if divergence else None,
            "steps": [each._asdict() for each in self._comparison.steps],
            "notes": self._comparison.notes,
        }
        # JSON has no infinity and no NaN, so the round trip turns those into strings.
        return json.dumps(json.loads(json.dumps(content), parse_constant=str), indent=2)

    def as_markdown(self) -> str:
        """Returns a document that also gives the date, the script's hash and the method."""
        facts = [*self._facts(), ("Date", self._date), ("Folder", os.getcwd())]
        if self._digest:
            facts.append(("The script's SHA-256", self._digest))
        parts = [
            "# Comparison of two stacks",
            f"**{_escaped(self._conclusion())}**",
            _table(["", ""], facts),
            _table(["", "Verdict", "Largest difference", ""], self._rows()),
            *map(_escaped, self._comparison.notes),
        ]
        if self._comparison.steps:
            parts += ["## Training", self._table_of_steps(), self._table_of_variables()]
        return "\n\n".join([*parts, "## Method", _METHOD])

    def _table_of_steps(self) -> str:
        rows = [
            (x.step, f"{x.old_loss:.8g}", f"{x.new_loss:.8g}", _formatted(max(x.weights.values())))
            for x in self._comparison.steps
        ]
        return _table(["Step", "Old loss", "New loss", "Largest difference in a weight"], rows)

    def _table_of_variables(self) -> str:
        worst = self._comparison.weight_differences
        names = sorted(worst, key=lambda name: -worst[name])[:_MOST_VARIABLES]
        return _table(
            ["Variable", "Largest difference"], [(x, _formatted(worst[x])) for x in names]
        )

    def _facts(self) -> Iterator[tuple[str, str]]:
        yield "Script", shlex.join(self._request.script)
        yield "First call", f"{self._outcome['estimator']}, {self._outcome['call']}"
        yield "Weights", self._outcome["checkpoint"] or "as the old side initialized them"
        for name, stack in self._stacks.items():
            if stack:
                yield f"{name.capitalize()} side", _describe_stack(stack)

    def _rows(self) -> Iterator[list[str]]:
        return (
            [x.subject, x.verdict, _formatted(x.largest), x.detail] for x in self._comparison.checks
        )

    def _conclusion(self) -> str:
        within = f"within {self._request.tolerance:g}"
        if self.is_equal:
            left = [x.subject.lower() for x in self._comparison.checks if x.verdict == NOT_COMPARED]
            if left:
                return f"Equal {within}. Not compared: {', '.join(left)}."
            return f"Equal {within}."
        if divergence := self._comparison.first_divergence:
            return (
                f"Not equal {within}. They first part at step {divergence.step}, in "
                f"{divergence.variable}, by {_formatted(divergence.difference)}."
            )
        return f"Not equal {within}."


def _describe_stack(stack: Stack) -> str:
    parts = []
    if stack["estimator_kit"]:
        parts.append(f"estimator-kit {stack['estimator_kit']}")
    parts.append(f"TensorFlow {stack['tensorflow']}")
    if release := stack.get("written_for"):
        parts[-1] += f" as {release}"
    parts.append(f"NumPy {stack['numpy']}")
    parts.append(f"Python {stack['python']} at {stack['interpreter']}")
    if stack["tpu"]:
        parts.append(f"on {stack['tpu']}")
    return ", ".join(parts)


def _formatted(difference: float | None) -> str:
    if difference is None:
        return ""
    return "unlike" if math.isinf(difference) else f"{difference:.2g}"


def _table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *([_escaped(str(x)) for x in row] for row in rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _escaped(text: str) -> str:
    """Escapes Markdown's special characters, but for an underscore within a word."""
    special = r"[\\`*\[\]<>|&~#$!]|(?<![^\W_])_|_(?![^\W_])"
    return re.sub(special, lambda match: f"\\{match[0]}", text).replace("\n", "<br>")
