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
from typing import Any

from estimator_kit.comparison import coverage, verdicts
from estimator_kit.comparison.judging.job import Comparison
from estimator_kit.comparison.judging.steps import Step
from estimator_kit.comparison.judging.values import BLIND, MARGIN
from estimator_kit.comparison.outcome import Stack
from estimator_kit.comparison.request import CompareRequest
from estimator_kit.compat.compare.distances import NUDGE

FORMAT = 1
_METHOD = (
    "Each side ran the unchanged script to its end, with the same random numbers. Each call of an "
    "Estimator took the steps listed above. The sides' own inputs and starting weights were "
    "compared, and in each step both then had the old side's weights and batch. A difference is "
    "relative to the size of the value or the update. It counts as rounding up to the tolerance, "
    f"plus {MARGIN} times as far as the old side moves when its weights and inputs are nudged by "
    f"{NUDGE:g}. What the script does with its results in its own Python was not compared."
)


class Report:
    """The result of one run of `compare`."""

    def __init__(self, request: CompareRequest, comparison: Comparison) -> None:
        self._request, self._comparison = request, comparison
        self._stacks = {"old": comparison.old["stack"], "new": comparison.new.get("stack")}
        self._covered = list(coverage.describe(comparison))
        self._date = datetime.datetime.now().astimezone().isoformat(timespec="seconds")
        script = pathlib.Path(*request.script[:1])
        self._digest = hashlib.sha256(script.read_bytes()).hexdigest() if script.is_file() else None
        self.verdict = verdicts.overall(comparison.checks, request.accept)

    def as_text(self) -> str:
        """Returns what was covered, what was run, the table of checks and a conclusion."""
        rows = [["Call", "", "Verdict", "Largest", ""], *self._rows()]
        widths = [*(max(len(row[column]) for row in rows) for column in range(4)), 0]
        table = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        covered = ["Covered:", *(f"  {line}" for line in self._covered)]
        facts = [f"{name}: {value}" for name, value in self._facts()]
        ending = [*(f"note: {each}" for each in self._comparison.notes), self._conclusion()]
        return "\n\n".join("\n".join(lines) for lines in (covered, facts, table, ending))

    def as_json(self) -> str:
        """Returns what `--json` prints, with every step's differences."""
        comparison = self._comparison
        first = comparison.old["calls"][0]
        divergence = comparison.first_divergence
        content = {
            "format": FORMAT,
            "covered": self._covered,
            "verdict": self.verdict,
            "equal": self.verdict == verdicts.EQUAL,
            "gaps": self._gaps(),
            "accepted": self._request.accept,
            "date": self._date,
            "script": self._request.script,
            "script_sha256": self._digest,
            "exports": self._request.exports,
            "against": self._request.against,
            "estimator": first.get("estimator"),
            "call": first["name"],
            "checkpoint": first.get("checkpoint"),
            **self._stacks,
            "tolerance": self._request.tolerance,
            "checks": [each._asdict() for each in comparison.checks],
            "first_parting": divergence._asdict() if divergence else None,
            "steps": [_step_as_json(each) for each in comparison.steps],
            "notes": comparison.notes,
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
            "## Covered",
            "\n".join(f"- {_escaped(line).replace('. ', ': ', 1)}" for line in self._covered),
            _table(["", ""], facts),
            "## Verdicts",
            _table(["Call", "", "Verdict", "Largest difference", ""], self._rows()),
            *map(_escaped, self._comparison.notes),
        ]
        if self._comparison.steps:
            parts += ["## Training", self._table_of_steps()]
        return "\n\n".join(parts if self._request.exports else [*parts, "## Method", _METHOD])

    def _table_of_steps(self) -> str:
        rows = []
        for step in self._comparison.steps:
            clear = {
                k: x.found for k, x in step.updates.items() if x.allowed < BLIND or x.is_too_far
            }
            name = max(clear, key=clear.__getitem__, default="")
            largest = f"{_formatted(clear[name])} in {name}" if clear.get(name) else "0"
            rows.append(
                (step.call, step.step, f"{step.old_loss:.8g}", f"{step.new_loss:.8g}", largest)
            )
        return _table(
            ["Call", "Step", "Old loss", "New loss", "Largest difference in an update"], rows
        )

    def _facts(self) -> Iterator[tuple[str, str]]:
        request = self._request
        if request.exports:
            yield from zip(("Old export", "New export"), request.exports, strict=True)
            yield "Runtime", _describe_stack(self._comparison.old["stack"])
            return
        yield "Script", shlex.join(request.script)
        if checkpoint := self._comparison.old["calls"][0].get("checkpoint"):
            yield "Starts from", checkpoint
        if request.against:
            yield "Recording", request.against
        for name, stack in self._stacks.items():
            if stack:
                is_plain = request.plain_graph and name == "old"
                remark = ", on the plain graph" if is_plain else ""
                yield f"{name.capitalize()} side", _describe_stack(stack) + remark

    def _rows(self) -> Iterator[list[str]]:
        names = {call["number"]: call["name"] for call in self._comparison.old["calls"]}
        previous = None
        for check in self._comparison.checks:
            call = (
                f"{check.call}. {names[check.call]}"
                if check.call and check.call != previous
                else ""
            )
            previous = check.call
            detail = f"{check.detail} [{check.gap}]" if check.gap else check.detail
            yield [call, check.subject, check.verdict, _formatted(check.largest), detail]

    def _gaps(self) -> list[str]:
        return sorted({check.gap for check in self._comparison.checks if check.gap})

    def _conclusion(self) -> str:
        accepted, checks = self._request.accept, self._comparison.checks
        if self.verdict == verdicts.EQUAL:
            gaps = self._gaps()
            return f"Equal, but for the accepted gaps: {', '.join(gaps)}." if gaps else "Equal."
        if self.verdict == verdicts.DIFFERS:
            differing = [
                x for x in checks if x.verdict == verdicts.DIFFERS and x.gap not in accepted
            ]
            subjects = ", ".join(dict.fromkeys(check.subject.lower() for check in differing))
            sentences = [f"Not equal: {subjects}."]
            if divergence := self._comparison.first_divergence:
                sentences.append(
                    f"They first part at step {divergence.step:,}, in {divergence.variable}, by "
                    f"{_formatted(divergence.difference)}."
                )
            return " ".join(sentences)
        if any(check.verdict == verdicts.CRASHED and not check.gap for check in checks):
            return "Not shown to be equal: the new side crashed."
        gaps = [gap for gap in self._gaps() if gap not in accepted]
        advice = f" To go on without those parts, give --accept={','.join(gaps)}." if gaps else ""
        return f"Equal in what was compared, but that is not the whole job.{advice}"


def _step_as_json(step: Step) -> dict[str, Any]:
    return {
        "call": step.call,
        "step": step.step,
        "old_loss": step.old_loss,
        "new_loss": step.new_loss,
        "loss_difference": step.loss.found,
        "weights": {name: distance.found for name, distance in step.updates.items()},
        "allowed": {name: distance.allowed for name, distance in step.updates.items()},
    }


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
