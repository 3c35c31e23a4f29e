"""Writes a wheel from files in memory, so that no `setup.py` runs and nothing is downloaded."""

import base64
import hashlib
import pathlib
import zipfile
from collections.abc import Iterable, Mapping

_WHEEL = "Wheel-Version: 1.0\nGenerator: estimator-kit\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def write_wheel(
    folder: pathlib.Path,
    name: str,
    version: str,
    requirements: Iterable[str] = (),
    files: Mapping[str, bytes] | None = None,
    entry_points: str = "",
) -> pathlib.Path:
    """Writes a wheel into `folder`, and returns its path. `files` go into site-packages."""
    stem = f"{name.replace('-', '_')}-{version}"
    about = f"{stem}.dist-info"
    fields = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    fields += [f"Requires-Dist: {each}" for each in requirements]
    contents = dict(files or {})
    contents[f"{about}/METADATA"] = "\n".join([*fields, ""]).encode()
    contents[f"{about}/WHEEL"] = _WHEEL.encode()
    if entry_points:
        contents[f"{about}/entry_points.txt"] = entry_points.encode()
    record = [f"{path},sha256={_digest(data)},{len(data)}" for path, data in contents.items()]
    contents[f"{about}/RECORD"] = "\n".join([*record, f"{about}/RECORD,,", ""]).encode()
    folder.mkdir(parents=True, exist_ok=True)
    wheel = folder / f"{stem}-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        for path, data in contents.items():
            archive.writestr(path, data)
    return wheel


def _digest(data: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
