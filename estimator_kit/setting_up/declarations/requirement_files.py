"""Reads pip's requirement files, and conda's lists and environments."""

import os
import pathlib
import re
import urllib.parse
from collections.abc import Iterator

import yaml

from estimator_kit.compat.legacy.releases import pins
from estimator_kit.setting_up.declarations.found import Declarations

_OPTION = r"(?P<option>--[\w-]+|-\w)[ =]*(?P<value>.*)"
_NAMED_URL = r"(?P<name>[\w.-]+(?:\[[\w, .-]*\])?)\s*@\s*(?P<url>\S+)(?P<marker>\s+;.*)?"
_ARCHIVES = (".whl", ".tar.gz", ".tgz", ".tar.bz2", ".zip")
_INDEX_OPTIONS = ("-f", "--find-links", "-i", "--index-url", "--extra-index-url")
_PUBLIC_INDEX = r"https?://pypi\.(python\.)?org/"
# `pip freeze` gives conda's packages the folder in which conda built them.
_CONDA_BUILD = r"file://.*(/work(/.*)?|/croot/.*|/feedstock_root/.*|/conda-bld/.*)"
_CONDA_LINE = r"[\w.-]+=[\w.*+!]+=[\w.]+"
# A row of `conda list` has a name, a version, a build, and perhaps a channel.
_CONDA_ROW = r"([\w.-]+)\s+(\d[\w.+!]*)\s+(\w+|<pip>)(?:\s+[\w./:-]+)?"


def read(path: pathlib.Path, found: Declarations, extra: str | None = None) -> None:
    """Adds the requirements of a file for pip, and of those that it includes."""
    if path in found.files:
        return
    text = pins.read_text(path)
    found.files.append(path)
    for number, line in _lines(text):
        read_line(line, path.parent, found.place(path, number), found, extra)


def read_conda(path: pathlib.Path, found: Declarations) -> None:
    """Adds the requirements of a conda environment."""
    content = yaml.safe_load(pins.read_text(path))
    if not isinstance(content, dict) or not isinstance(content.get("dependencies"), list):
        return
    found.files.append(path)
    for entry in content["dependencies"]:
        if isinstance(entry, dict):
            for line in entry.get("pip") or ():
                read_line(str(line), path.parent, found.place(path), found)
        else:
            found.add_from_conda(str(entry), found.place(path))


def read_line(
    line: str, folder: pathlib.Path, place: str, found: Declarations, extra: str | None = None
) -> None:
    """Adds what one line asks for. Its paths start from `folder`."""
    line = re.sub(r"^(?:-e|--editable)[ =]*|^pip3? install\s+(?:-U\s+)?", "", line.strip())
    if option := re.fullmatch(_OPTION, line):
        _read_option(option["option"], option["value"].strip("'\" "), folder, place, found, extra)
        return
    line = re.sub(r"\s+--?[a-z].*", "", line).strip(", ")  # Such as --hash.
    named = re.fullmatch(_NAMED_URL, line)
    if named and re.fullmatch(_CONDA_BUILD, named["url"]):
        found.add(named["name"], place, extra)
    elif named and "://" in named["url"] and not named["url"].startswith("file:"):
        found.add(line, place, extra)
    elif named:
        _read_location(named["url"], named["name"], folder, place, found, extra)
    elif line.startswith(".") or line.endswith(_ARCHIVES) or "/" in line.partition(";")[0]:
        _read_location(line, "", folder, place, found, extra)
    elif re.fullmatch(_CONDA_LINE, line):
        found.add_from_conda(line, place)
    elif row := re.fullmatch(_CONDA_ROW, line):
        found.add_from_conda("=".join(row.groups()).replace("<pip>", "pypi_0"), place)
    elif not re.fullmatch(r"(?i)python\s*([<>=~\d].*)?|package\s+version|[- ]*", line):
        found.add(line, place, extra)


def _lines(text: str) -> Iterator[tuple[int, str]]:
    """Yields each line's number and text, without comments, and joined where it is continued."""
    joined, first = "", 1
    for number, line in enumerate([*text.split("\n"), ""], 1):
        if not joined:
            first = number
        joined += re.sub(r"(^|\s)#.*|(?<=\d)#\s.*", "", line).strip()
        if joined.endswith("\\"):
            joined = joined[:-1]
        elif joined:
            yield first, joined
            joined = ""


def _read_option(
    option: str,
    value: str,
    folder: pathlib.Path,
    place: str,
    found: Declarations,
    extra: str | None,
) -> None:
    path = pathlib.Path(os.path.abspath(folder / value))
    if option in ("-r", "--requirement", "-c", "--constraint"):
        if not path.is_file():
            found.leave_out(f"{option} {value}", place, "there is no such file")
        elif option in ("-r", "--requirement"):
            read(path, found, extra)
        else:
            limits = Declarations(found.project, files=found.files)
            read(path, limits)
            found.constraints += limits.required
    elif option in ("-f", "--find-links") and path.is_dir():
        found.wheel_folders.append(path)
    elif option in _INDEX_OPTIONS and "://" in value and not re.match(_PUBLIC_INDEX, value):
        found.own_index = place


def _read_location(
    location: str,
    name: str,
    folder: pathlib.Path,
    place: str,
    found: Declarations,
    extra: str | None,
) -> None:
    """Adds a requirement that is a URL or a path. `name` is "" if the line gives none."""
    url, _, fragment = location.partition("#")
    egg = re.search(r"egg=([\w.-]+?(?:\[[\w,]*\])?)(?:-\d[\w.]*|==.*)?(?:&|$)", fragment)
    name = name or (egg[1] if egg else "")
    if "://" not in url or url.startswith("file:"):
        written = urllib.parse.unquote(re.sub(r"^file:(//)?|\[.*\]$", "", url))
        path = pathlib.Path(os.path.abspath(folder / written))
        if path.is_dir():
            if extra is None:
                found.linked_folders.append(path)
            return
        if not path.is_file():
            found.leave_out(location, place, "there is no such file or folder")
            return
        location = path.as_uri()
    found.add(f"{name or _name_in(url)} @ {location}", place, extra)


def _name_in(url: str) -> str:
    """Guesses a package's name from its archive or repository. uv refuses a wrong guess."""
    path = re.sub(r"/archive/.*|(\.git)?/?(@[^:]*)?$", "", urllib.parse.urlsplit(url).path)
    return re.sub(r"-\d.*|\.(tar\.\w+|tgz|zip)$", "", path.rpartition("/")[2])
