"""Writes the result of `selftest`, as text for a bug report and as JSON."""

import dataclasses
import importlib.metadata
import json
import os
import platform
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from estimator_kit.comparison import verdicts
from estimator_kit.comparison.verdicts import Check
from estimator_kit.contract.wording import counted

FORMAT = 1

_PACKAGES = re.compile(
    r"estimator.kit|tensorflow(.cpu|.estimator)?|tf.keras|numpy|jax|jaxlib|libtpu|"
    r"jax.(cuda|rocm)\d+.plugin|nvidia.(cudnn|nccl|cuda.nvcc)(.cu\d+)?"
)
# Those that change what runs. None of them holds a secret or a machine's name.
_VARIABLES = (
    "CUDA_VISIBLE_DEVICES",
    "JAX_DEFAULT_MATMUL_PRECISION",
    "JAX_LOCAL_DEVICE_IDS",
    "JAX_PLATFORMS",
    "LIBTPU_INIT_ARGS",
    "TPU_ACCELERATOR_TYPE",
    "XLA_CLIENT_MEM_FRACTION",
    "XLA_FLAGS",
    "XLA_PYTHON_CLIENT_MEM_FRACTION",
)
_COLUMNS = ("Train", "Evaluate", "Resume", "Predict", "Export")


class Trial(NamedTuple):
    """What one program has shown."""

    program: str
    times: dict[str, Any]
    """As `script` has written them, or its `error`. Empty if the timing crashed before them."""
    checks: list[Check]
    calls: dict[int, str]
    """The name of each of the script's calls, by its number."""

    @property
    def all_checks(self) -> list[Check]:
        """Those of `compare`, and one on the timed run."""
        if "loss" not in self.times:
            detail = self.times.get("error", "It did not come to its end.")
            return [*self.checks, Check("Timed run", verdicts.CRASHED, detail)]
        verdict = verdicts.EQUAL if self.times["has_learned"] else verdicts.DIFFERS
        return [
            *self.checks,
            Check("Timed run", verdict, f"Its last loss is {self.times['loss']}."),
        ]

    @property
    def verdict(self) -> str:
        """Whether it is equal, differs or is incomplete."""
        return verdicts.overall(self.all_checks, accepted=())

    def stage_of(self, check: Check) -> str | None:
        """Returns the column for a check's call. The second `train` resumes."""
        if check.call is None:
            return None
        name = self.calls[check.call]
        return "Resume" if name == "train" and check.call > 1 else name.capitalize()


@dataclasses.dataclass
class Report:
    """The result of one run of `selftest`."""

    address: str
    findings: dict[str, Any]
    """What the timing process has found. Empty if it has not got as far as the devices."""
    crash: str | None
    """How that process has failed."""
    trials: list[Trial] = dataclasses.field(default_factory=list)

    @property
    def verdict(self) -> str:
        """Whether all is equal, something differs, or the test is incomplete."""
        checks = [check for trial in self.trials for check in trial.all_checks]
        if self.crash:
            checks.append(Check("Timing", verdicts.CRASHED, self.crash))
        return verdicts.overall(checks, accepted=())

    def as_text(self) -> str:
        """Returns the stack, the devices, a table of the programs, each fault and a conclusion."""
        parts = ["\n".join(self._facts())]
        if self.trials:
            parts.append("\n".join(self._table()))
        parts += self._faults()
        return "\n\n".join([*parts, self._conclusion()])

    def as_json(self) -> str:
        """Returns what `--json` prints, with every check."""
        programs = {
            trial.program: {
                "verdict": trial.verdict,
                **trial.times,
                "checks": [{**x._asdict(), "stage": trial.stage_of(x)} for x in trial.all_checks],
            }
            for trial in self.trials
        }
        content = {
            "format": FORMAT,
            "verdict": self.verdict,
            "address": self.address,
            "system": _system(),
            "packages": _packages(),
            "variables": _variables(),
            **{key: self.findings.get(key) for key in ("devices", "cores", "hosts")},
            "crash": self.crash,
            "programs": programs,
        }
        # JSON has no infinity and no NaN, so the round trip turns those into strings.
        return json.dumps(json.loads(json.dumps(content), parse_constant=str), indent=2)

    def _facts(self) -> Iterator[str]:
        yield f"Address: {self.address}"
        if found := self.findings:
            hosts = counted(found["hosts"], "host")
            yield f"Devices: {found['cores']} on {hosts}: {found['devices']}"
        yield f"System: {_system()}"
        yield "Packages: " + ", ".join(f"{name} {x}" for name, x in _packages().items())
        if variables := _variables():
            yield "Variables: " + " ".join(f"{name}={x!r}" for name, x in variables.items())

    def _table(self) -> Iterator[str]:
        rows = [["Program", *_COLUMNS, "Start", "Step", "Verdict"], *map(_row, self.trials)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for row in rows:
            yield "  ".join(map(str.ljust, row, widths)).rstrip()

    def _faults(self) -> Iterator[str]:
        if self.crash:
            yield f"The timed runs failed. {self.crash}"
        for trial in self.trials:
            for check in trial.all_checks:
                if check.verdict != verdicts.EQUAL:
                    place = ", ".join(filter(None, [trial.stage_of(check), check.subject])).lower()
                    yield f"{trial.program}, {place}: {check.verdict}. {check.detail}"

    def _conclusion(self) -> str:
        if self.verdict == verdicts.EQUAL:
            return f"Equal: {self.address} computes what the CPU does, in these programs."
        failed = [trial.program for trial in self.trials if trial.verdict != verdicts.EQUAL]
        outcome = "Not equal" if self.verdict == verdicts.DIFFERS else "Not shown to be equal"
        return (
            f"{outcome}: {', '.join(failed) or 'the timed runs'}. Put this report in a bug report."
        )


def _row(trial: Trial) -> list[str]:
    """Returns a program's largest difference in each stage, and its times."""
    differences = []
    for column in _COLUMNS:
        checks = [check for check in trial.checks if trial.stage_of(check) == column]
        found = [check.largest for check in checks if check.largest is not None]
        differences.append(f"{max(found):.2g}" if found else "-")
    times = ["-", "-"]
    if "step_seconds" in trial.times:
        start, step = trial.times["start_seconds"], trial.times["step_seconds"]
        times = [f"{start:.1f} s", f"{1000 * step:.2f} ms"]
    return [trial.program, *differences, *times, trial.verdict]


def _system() -> str:
    return f"Python {platform.python_version()} on {platform.platform()}"


def _packages() -> dict[str, str]:
    installed = {x.name.lower(): x.version for x in importlib.metadata.distributions() if x.name}
    return {name: installed[name] for name in sorted(installed) if _PACKAGES.fullmatch(name)}


def _variables() -> dict[str, str]:
    return {name: os.environ[name] for name in _VARIABLES if name in os.environ}
