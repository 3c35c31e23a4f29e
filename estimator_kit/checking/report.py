"""What a check has found, as text and as JSON. Imports no TensorFlow."""

import dataclasses
import json
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

FORMAT = 1


class Finding(NamedTuple):
    rule: str
    problem: str
    fix: str
    origin: tuple[str, int] | None = None
    severity: str = "error"


@dataclasses.dataclass
class Compilation:
    tpu_type: str
    graph: str
    batch_size: int
    verdict: str
    hbm_bytes: int | None
    hbm_limit_bytes: int
    flops_per_step: float | None
    compile_seconds: float


class LargestBatch(NamedTuple):
    size: int
    """0 if not even the smallest fits."""
    is_lower_bound: bool


@dataclasses.dataclass
class Report:
    findings: dict[Finding, list[str]] = dataclasses.field(default_factory=dict)
    """With the graphs that each was found in."""
    lowered: list[str] = dataclasses.field(default_factory=list)
    skipped: list[str] = dataclasses.field(default_factory=list)
    compilations: list[Compilation] = dataclasses.field(default_factory=list)
    largest_batches: dict[str, LargestBatch] = dataclasses.field(default_factory=dict)
    call_site: tuple[str, int] | None = None
    """The script's line that led to the Estimator. It stands for what happens in a library."""

    def add(self, findings: Iterable[Finding], graph: str | None = None) -> None:
        for finding in findings:
            placed = finding._replace(origin=finding.origin or self.call_site)
            graphs = self.findings.setdefault(placed, [])
            graphs += [graph] if graph and graph not in graphs else []

    def skip(self, note: str) -> None:
        self.skipped += [note] * (note not in self.skipped)

    @property
    def is_ready(self) -> bool:
        return all(finding.severity != "error" for finding in self.findings)

    def as_json(self) -> str:
        findings = [
            {
                **{name: getattr(x, name) for name in ("severity", "rule", "problem", "fix")},
                **dict(zip(("file", "line"), x.origin or (None, None), strict=True)),
                "graphs": self.findings[x],
            }
            for x in self._in_order()
        ]
        content: dict[str, Any] = {"format": FORMAT, "ready": self.is_ready, "findings": findings}
        content |= {"lowered": self.lowered, "skipped": self.skipped}
        content["compilations"] = list(map(dataclasses.asdict, self.compilations))
        content["largest_batches"] = {tpu: x._asdict() for tpu, x in self.largest_batches.items()}
        return json.dumps(content, indent=2)

    def as_text(self) -> str:
        parts = [*map(self._describe, self._in_order())]
        parts += ["\n".join(self._table())] if self.compilations else []
        parts += ["\n".join(f"skipped: {note}" for note in self.skipped)] if self.skipped else []
        return "\n\n".join([*parts, self._conclusion()])

    def _in_order(self) -> list[Finding]:
        return sorted(self.findings, key=lambda x: (x.severity, x.origin or ("", 0)))

    def _describe(self, finding: Finding) -> str:
        place = f"{_shortened(finding.origin[0])}:{finding.origin[1]}: " if finding.origin else ""
        graphs = f" in {', '.join(self.findings[finding])}" if self.findings[finding] else ""
        fix = f"\n  Fix: {finding.fix}" if finding.fix else ""
        return f"{place}{finding.severity} [{finding.rule}]{graphs}\n  {finding.problem}{fix}"

    def _table(self) -> Iterator[str]:
        rows = [
            ["TPU", "Graph", "Batch", "HBM per core", "FLOPs per step", "Compiled in", "Verdict"]
        ]
        rows[0] += ["Largest batch"] * bool(self.largest_batches)
        for x in self.compilations:
            memory = f"{_in_bytes(x.hbm_bytes)} of {x.hbm_limit_bytes >> 30} GiB"
            flops = "-" if x.flops_per_step is None else f"{x.flops_per_step:.3g}"
            row = [x.tpu_type, x.graph, f"{x.batch_size:,}", memory, flops]
            rows.append([*row, f"{x.compile_seconds:.1f} s", x.verdict])
            if x.graph == "train" and (largest := self.largest_batches.get(x.tpu_type)):
                at_least = " or more" * largest.is_lower_bound
                rows[-1].append(f"{largest.size:,}{at_least}" if largest.size else "none")
        widths = [max(len(row[i]) for row in rows if row[i:]) for i in range(len(rows[0]))]
        return ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)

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
    return f"{count or 'no'} {kind}{'s' * (count != 1)}"


def _in_bytes(size: int | None) -> str:
    if size is None:
        return "?"
    return f"{size / 2**30:.2f} GiB" if size >= 2**30 else f"{size / 2**20:.1f} MiB"


def _shortened(path: str) -> str:
    return path.removeprefix(os.getcwd().rstrip(os.sep) + os.sep)
