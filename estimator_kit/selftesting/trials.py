"""Times the programs on an address, and has `compare` run each of them there and on the CPU."""

import json
import os
import pathlib
import subprocess
import sys
from typing import Any, NamedTuple

from estimator_kit.comparison import plan
from estimator_kit.comparison import request as compare_request
from estimator_kit.comparison.verdicts import CRASHED, Check
from estimator_kit.compat.legacy.ecosystem.numpy_1 import requirement
from estimator_kit.contract.errors import UsageError
from estimator_kit.process import termination
from estimator_kit.selftesting.report import Report, Trial
from estimator_kit.selftesting.request import SelftestRequest
from estimator_kit.topology import address_syntax, environment

_SCRIPT = "estimator_kit.selftesting.script"
_LAST_LINES = 25
_FRAMES = 6
_HAS_HUNG = "Timeout ("  # How `faulthandler` begins.


class _Timing(NamedTuple):
    findings: dict[str, Any]
    crash: str | None
    has_hung: bool


def run(request: SelftestRequest, scratch: pathlib.Path) -> Report:
    """Runs all trials. Raises UsageError if the address has no devices."""
    os.environ.setdefault(environment.PEER_TIMEOUT, f"{request.timeout:f}")
    requirement.accept_numpy_2()  # The programs are not old ones.
    _say(f"Timing the programs on {request.tpu}")
    findings, crash, has_hung = _time(request, scratch)
    if "refusal" in findings:
        raise UsageError(findings["refusal"])
    report = Report(request.tpu, findings, crash)
    if has_hung or not findings:  # Each comparison would wait as long.
        return report
    for program in request.programs:
        _say(f"Comparing {program} with the CPU")
        (scratch / f"compare-{program}").mkdir()
        trial = _compare(request, program, findings, scratch / f"compare-{program}")
        report.trials.append(trial)
    return report


def _time(request: SelftestRequest, scratch: pathlib.Path) -> _Timing:
    """Times the programs in one process, which also finds the devices."""
    path = scratch / "findings.json"
    settings = {"timed": request.programs, "timeout": request.timeout, "findings": str(path)}
    command = [sys.executable, "-m", "estimator_kit.run", f"--tpu={request.tpu}"]
    done = termination.run_child(
        [*command, "-m", _SCRIPT, json.dumps(settings)],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )
    if request.verbose:
        _say(done.stdout)
    findings = json.loads(path.read_text()) if path.exists() else {}
    if not done.returncode:
        return _Timing(findings, None, has_hung=False)
    _, timeout, stacks = done.stdout.rpartition(_HAS_HUNG)
    if timeout:
        lines = [f"They hung for {request.timeout:g} s, here:", *_innermost_frames(stacks)]
        return _Timing(findings, "\n  ".join(lines), has_hung=True)
    last_lines = done.stdout.strip().splitlines()[-_LAST_LINES:]
    lines = [f"They ended with exit code {done.returncode}:", *last_lines]
    return _Timing(findings, "\n  ".join(lines), has_hung=False)


def _innermost_frames(stacks: str) -> list[str]:
    """Returns the first lines of each thread's stack, as `faulthandler` has printed them."""
    threads = stacks.partition("\n")[2].split("\n\n")
    return [line for thread in threads for line in thread.splitlines()[:_FRAMES]]


def _compare(
    request: SelftestRequest, program: str, findings: dict[str, Any], scratch: pathlib.Path
) -> Trial:
    cores, hosts = findings["cores"], findings["hosts"]
    settings = {"program": program, "cores": cores, "hosts": hosts, "timeout": request.timeout}
    # `compare` counts one host's devices, so it learns the size from a virtual TPU's address.
    flags = [f"--tpu={address_syntax.virtual_address(cores, hosts)}", "--steps=2"]
    flags.append(f"--tolerance={request.tolerance}")
    flags.append("--allow-commands")  # A driver may write where the guard would not let it.
    asked = compare_request.parse([*flags, "-m", _SCRIPT, json.dumps(settings)], "selftest")
    times = findings["times"].get(program, {})
    try:
        comparison = plan.compare(asked._replace(tpu=request.tpu, verbose=request.verbose), scratch)
    except UsageError as error:
        return Trial(program, times, [Check("The CPU's side", CRASHED, str(error))], {})
    calls = {call["number"]: call["name"] for call in comparison.old["calls"]}
    return Trial(program, times, comparison.checks, calls)


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
