"""A comparison's outcome, for a terminal, as JSON, and as Markdown for someone to sign."""

import datetime
import hashlib
import json
import math
import os
import pathlib
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from estimator_kit.comparison.differences import DIFFERS, NOT_COMPARED, Comparison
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
    def __init__(self, request: CompareRequest, old: Side, new: Side) -> None:
        self._request, self._outcome = request, old.outcome
        self._found = Comparison(old, new, request.tolerance)
        self._stacks = {"old": old.outcome["stack"], "new": new.outcome.get("stack")}
        self._date = datetime.datetime.now().astimezone().isoformat(timespec="seconds")
        script = pathlib.Path(request.script[0])
        self._digest = hashlib.sha256(script.read_bytes()).hexdigest() if script.is_file() else None

    @property
    def is_equal(self) -> bool:
        return all(each.verdict != DIFFERS for each in self._found.checks)

    def as_text(self) -> str:
        rows = [["", "Verdict", "Largest", ""], *self._rows()]
        widths = [max(len(row[column]) for row in rows) for column in range(3)]
        table = ("  ".join([*map(str.ljust, row, widths), row[3]]).rstrip() for row in rows)
        facts = (f"{name}: {value}" for name, value in self._facts())
        notes = [f"note: {each}" for each in self._found.notes]
        return "\n\n".join("\n".join(x) for x in (facts, table, [*notes, self._conclusion()]))

    def as_json(self) -> str:
        parting = self._found.first_divergence
        content = {
            "format": FORMAT,
            "equal": self.is_equal,
            "date": self._date,
            "script": self._request.script,
            "script_sha256": self._digest,
            **{key: self._outcome[key] for key in ("estimator", "call", "checkpoint")},
            **self._stacks,
            "tolerance": self._request.tolerance,
            "checks": [each._asdict() for each in self._found.checks],
            "first_parting": parting
            and dict(zip(("step", "variable", "difference"), parting, strict=True)),
            "steps": [each._asdict() for each in self._found.steps],
            "notes": self._found.notes,
        }
        # JSON has no infinity and no NaN.
        return json.dumps(json.loads(json.dumps(content), parse_constant=str), indent=2)

    def as_markdown(self) -> str:
        facts = [*self._facts(), ("Date", self._date), ("Folder", os.getcwd())]
        facts += [("The script's SHA-256", self._digest)] if self._digest else []
        parts = ["# Comparison of two stacks", f"**{_escaped(self._conclusion())}**"]
        parts += [
            _table(["", ""], facts),
            _table(["", "Verdict", "Largest difference", ""], self._rows()),
        ]
        parts += map(_escaped, self._found.notes)
        if steps := self._found.steps:
            losses = [
                (x.step, f"{x.old_loss:.8g}", f"{x.new_loss:.8g}", _size(max(x.weights.values())))
                for x in steps
            ]
            worst = {name: max(x.weights[name] for x in steps) for name in steps[0].weights}
            names = sorted(worst, key=lambda name: -worst[name])[:_MOST_VARIABLES]
            parts += [
                "## Training",
                _table(["Step", "Old loss", "New loss", "Largest difference in a weight"], losses),
            ]
            parts += [
                _table(["Variable", "Largest difference"], [(x, _size(worst[x])) for x in names])
            ]
        return "\n\n".join([*parts, "## Method", _METHOD])

    def _facts(self) -> Iterator[tuple[str, str]]:
        yield "Script", shlex.join(self._request.script)
        yield "First call", f"{self._outcome['estimator']}, {self._outcome['call']}"
        yield "Weights", self._outcome["checkpoint"] or "as the old side initialized them"
        for name, stack in self._stacks.items():
            if stack:
                yield f"{name.capitalize()} side", _described(stack)

    def _rows(self) -> Iterator[list[str]]:
        return ([x.subject, x.verdict, _size(x.largest), x.detail] for x in self._found.checks)

    def _conclusion(self) -> str:
        within = f"within {self._request.tolerance:g}"
        if self.is_equal:
            left = [x.subject.lower() for x in self._found.checks if x.verdict == NOT_COMPARED]
            return f"Equal {within}." + f" Not compared: {', '.join(left)}." * bool(left)
        if parting := self._found.first_divergence:
            step, name, size = parting
            return (
                f"Not equal {within}. They first part at step {step}, in {name}, by {_size(size)}."
            )
        return f"Not equal {within}."


def _described(stack: dict[str, Any]) -> str:
    kit = f"estimator-kit {stack['estimator_kit']}, " * bool(stack["estimator_kit"])
    versions = "TensorFlow {tensorflow}, NumPy {numpy}, Python {python} at {interpreter}"
    return kit + versions.format(**stack) + f", on {stack['tpu']}" * bool(stack["tpu"])


def _size(difference: float | None) -> str:
    return "" if difference is None else "unlike" if math.isinf(difference) else f"{difference:.2g}"


def _table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *([_escaped(str(x)) for x in row] for row in rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _escaped(text: str) -> str:
    """An underscore within a word means nothing in Markdown."""
    special = r"[\\`*\[\]<>|&~#$!]|(?<![^\W_])_|_(?![^\W_])"
    return re.sub(special, lambda match: f"\\{match[0]}", text).replace("\n", "<br>")
