"""What a check has found, as text and as JSON. Imports no TensorFlow."""

import dataclasses
import json
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

FORMAT = 1


class Finding(NamedTuple):
    """One fault that `check` has found, with its fix and the user's file and line if known."""

    rule: str
    problem: str
    fix: str
    origin: tuple[str, int] | None = None
    severity: str = "error"


@dataclasses.dataclass
class Compilation:
    """What a compiler said of one graph: a row of the report's table."""

    tpu_type: str
    """The type of TPU, or of GPU."""
    platform: str
    graph: str
    batch_size: int
    verdict: str
    hbm_bytes: int | None
    hbm_limit_bytes: int
    flops_per_step: float | None
    compile_seconds: float


class LargestBatch(NamedTuple):
    """The result of `--find-batch-size` for one type."""

    size: int
    """0 if not even the smallest fits."""
    is_lower_bound: bool
    """Whether the search reached its limit, so that larger batches may fit too."""


@dataclasses.dataclass
class Report:
    """Collects the findings, skipped checks and compilations of one run of `check`."""

    findings: dict[Finding, list[str]] = dataclasses.field(default_factory=dict)
    """Each finding, with the graphs that it was found in."""
    lowered: list[str] = dataclasses.field(default_factory=list)
    skipped: list[str] = dataclasses.field(default_factory=list)
    compilations: list[Compilation] = dataclasses.field(default_factory=list)
    largest_batches: dict[str, LargestBatch] = dataclasses.field(default_factory=dict)
    call_site: tuple[str, int] | None = None
    """The script's line that led to the Estimator. Findings without a line get this one."""

    def add(self, findings: Iterable[Finding], graph: str | None = None) -> None:
        """Records findings. One that recurs in several graphs is kept once."""
        for finding in findings:
            placed = finding._replace(origin=finding.origin or self.call_site)
            graphs = self.findings.setdefault(placed, [])
            if graph and graph not in graphs:
                graphs.append(graph)

    def skip(self, note: str) -> None:
        """Records, once, what was not checked and why."""
        if note not in self.skipped:
            self.skipped.append(note)

    @property
    def is_ready(self) -> bool:
        """Whether no finding is an error."""
        return all(finding.severity != "error" for finding in self.findings)

    def as_json(self) -> str:
        """Returns what `--json` prints."""
        content = {
            "format": FORMAT,
            "ready": self.is_ready,
            "findings": [self._as_dict(finding) for finding in self._in_order()],
            "lowered": self.lowered,
            "skipped": self.skipped,
            "compilations": [dataclasses.asdict(each) for each in self.compilations],
            "largest_batches": {tpu: x._asdict() for tpu, x in self.largest_batches.items()},
        }
        return json.dumps(content, indent=2)

    def as_text(self) -> str:
        """Returns the findings, the compiler's table, what was skipped, and a conclusion."""
        parts = [self._describe(finding) for finding in self._in_order()]
        if self.compilations:
            parts.append("\n".join(self._table()))
        if self.skipped:
            parts.append("\n".join(f"skipped: {note}" for note in self.skipped))
        parts.append(self._conclusion())
        return "\n\n".join(parts)

    def _in_order(self) -> list[Finding]:
        """Returns errors before warnings, each by file and line."""
        return sorted(self.findings, key=lambda x: (x.severity, x.origin or ("", 0)))

    def _as_dict(self, finding: Finding) -> dict[str, Any]:
        file, line = finding.origin or (None, None)
        return {
            "severity": finding.severity,
            "rule": finding.rule,
            "problem": finding.problem,
            "fix": finding.fix,
            "file": file,
            "line": line,
            "graphs": self.findings[finding],
        }

    def _describe(self, finding: Finding) -> str:
        place = f"{_shortened(finding.origin[0])}:{finding.origin[1]}: " if finding.origin else ""
        graphs = f" in {', '.join(self.findings[finding])}" if self.findings[finding] else ""
        fix = f"\n  Fix: {finding.fix}" if finding.fix else ""
        return f"{place}{finding.severity} [{finding.rule}]{graphs}\n  {finding.problem}{fix}"

    def _table(self) -> Iterator[str]:
        are_tpus = all(each.platform == "tpu" for each in self.compilations)
        kind, memory = ("TPU", "HBM per core") if are_tpus else ("Type", "Memory per device")
        header = [
            kind, "Graph", "Batch", memory, "FLOPs per step", "Compiled in", "Verdict",
            "Largest batch" if self.largest_batches else "",
        ]  # fmt: skip
        rows = [header, *map(self._row, self.compilations)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for row in rows:
            yield "  ".join(map(str.ljust, row, widths)).rstrip()

    def _row(self, compiled: Compilation) -> list[str]:
        return [
            compiled.tpu_type,
            compiled.graph,
            f"{compiled.batch_size:,}",
            f"{_in_bytes(compiled.hbm_bytes)} of {compiled.hbm_limit_bytes / 2**30:.4g} GiB",
            "-" if compiled.flops_per_step is None else f"{compiled.flops_per_step:.3g}",
            f"{compiled.compile_seconds:.1f} s",
            compiled.verdict,
            self._largest_batch_cell(compiled),
        ]

    def _largest_batch_cell(self, compiled: Compilation) -> str:
        largest = self.largest_batches.get(compiled.tpu_type)
        if compiled.graph != "train" or largest is None:
            return ""
        if largest.size == 0:
            return "none"
        return f"{largest.size:,} or more" if largest.is_lower_bound else f"{largest.size:,}"

    def _conclusion(self) -> str:
        severities = [finding.severity for finding in self.findings]
        counts = " and ".join(_counted(severities, each) for each in ("error", "warning"))
        if not self.is_ready:
            return f"Not ready: {counts}."
        if not self.lowered:
            return f"{counts.capitalize()}, but no graph was lowered to XLA."
        tpus = ", ".join(dict.fromkeys(x.tpu_type for x in self.compilations))
        proof = f"Compiled, and fits {tpus}" if tpus else "Lowered to XLA, and not compiled"
        return f"Ready: {counts} in {', '.join(self.lowered)}. {proof}. Nothing was run."


def _counted(severities: Sequence[str], kind: str) -> str:
    count = severities.count(kind)
    return f"1 {kind}" if count == 1 else f"{count or 'no'} {kind}s"


def _in_bytes(size: int | None) -> str:
    if size is None:
        return "?"
    return f"{size / 2**30:.2f} GiB" if size >= 2**30 else f"{size / 2**20:.1f} MiB"


def _shortened(path: str) -> str:
    return path.removeprefix(os.getcwd().rstrip(os.sep) + os.sep)
