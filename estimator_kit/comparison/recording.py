"""Keeps the old side's measurements in a folder, to compare with once its interpreter is gone."""

import datetime
import json
import pathlib
import shutil
from typing import Any

from estimator_kit.comparison.outcome import Side
from estimator_kit.comparison.request import CompareRequest
from estimator_kit.compat.compare import record
from estimator_kit.contract.errors import UsageError, WriteFailed
from estimator_kit.contract.wording import listing

FORMAT = 1
NAME = "recording.json"


def save(old: Side, request: CompareRequest) -> None:
    """Copies the old side's folder to `--record`. The file that marks it whole comes last."""
    assert request.record
    target = pathlib.Path(request.record)
    content = {
        "format": FORMAT,
        "date": datetime.datetime.now().astimezone().isoformat(timespec="seconds"),
        "script": request.script,
        "written_for": request.release,
        "steps": request.steps,
        "cores": request.cores,
        "hosts": request.hosts,
        "files": sorted(path.name for path in old.folder.iterdir()),
    }
    try:
        shutil.copytree(old.folder, target, dirs_exist_ok=True)
        (target / NAME).write_text(f"{json.dumps(content, indent=2)}\n")
    except OSError as error:
        raise WriteFailed(f"Cannot write the recording to {target}: {error}") from None


def load(request: CompareRequest, folder: pathlib.Path) -> tuple[Side, CompareRequest]:
    """Copies `--against` to `folder`. Returns it as a side, and the request with its settings."""
    assert request.against
    source = pathlib.Path(request.against)
    content = _read(source / NAME)
    if content.get("format") != FORMAT:
        raise UsageError(
            f"{source / NAME} has format {content.get('format')}, and this release reads format "
            f"{FORMAT}. Upgrade estimator-kit."
        )
    if missing := [name for name in content["files"] if not (source / name).is_file()]:
        raise UsageError(f"The recording in {source} lacks {listing(missing, 3)}. Copy all of it.")
    if (content["cores"], content["hosts"]) != (request.cores, request.hosts):
        tpu = f"--tpu=virtual://{content['cores']}/hosts={content['hosts']}"
        fix = f"Give a TPU of that size, such as {tpu}." if content["cores"] else "Leave out --tpu."
        raise UsageError(f"{source} was recorded for {content['cores'] or 'no'} TPU cores. {fix}")
    shutil.copytree(source, folder)
    settled = request._replace(
        steps=content["steps"], release=request.release or content["written_for"]
    )
    return Side(folder, _read(source / record.OUTCOME)), settled


def _read(path: pathlib.Path) -> Any:
    try:
        return json.loads(path.read_text())
    except (OSError, ValueError) as error:
        raise UsageError(
            f"--against: cannot read {path} ({error}). Give a folder that --record has written."
        ) from None
