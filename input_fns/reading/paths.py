"""Turns files, globs, comma lists and `name@N` shard specs into paths."""

import collections
import fnmatch
import os
import re
from collections.abc import Sequence

from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.lists import split_commas
from estimator_kit.contract.wording import listing
from estimator_kit.filesystem.locations import WILDCARD, local_path
from input_fns.base.findings import warn
from input_fns.reading import files

PARTITION = re.compile(r"([^=]+)=(.*)")
"""The name of a folder that stands for one value of a column, as Spark and Hive write them."""

EVALUATION = re.compile(r"(?<![a-z])(test|val|valid|validation|eval|dev|t10k)(?![a-z])")
"""A word that marks a name in lower case as that of evaluation data."""

_NUMBER_OR_DATE = re.compile(r"\d+([-_.]\d+)*")
_SHARD_SPEC = re.compile(r"(.*)@(\d+)(\.[^/]*)?")
_SHARD = re.compile(r"(.*)-(\d{5,})-of-(\d{5,})([^/]*)")
_MAX_SHARDS = 1_000_000
_NOTICE = re.compile(r"(readme|licen[cs]e)(\.\w+)?", re.IGNORECASE)
_SIDECAR = re.compile(rf".*\.(json|pbtxt|crc|idx|index)|{_NOTICE.pattern}", re.IGNORECASE)


def expand(specs: Sequence[str]) -> list[str]:
    """Returns each existing path once, in the order given. A file's real name beats any syntax."""
    paths: list[str] = []
    for spec in map(os.path.expanduser, specs):
        if files.is_file(spec) or (files.is_folder(spec) and not spec.startswith("ram://")):
            paths.append(spec)
        elif "," in spec and split_commas(spec) != [spec]:
            paths += expand(split_commas(spec))
        elif match := _SHARD_SPEC.fullmatch(spec):
            paths += _shards(spec, match[1], int(match[2]), match[3] or "")
        elif WILDCARD.search(spec):
            paths += _matches(spec)
        elif files.exists(spec):
            paths.append(spec)
        else:
            raise UsageError(f"{spec} does not exist. Check the path.")
    if not paths:
        raise UsageError(f"{','.join(specs)!r} names no file. Give the path of the data.")
    return list({_identity(path): path for path in paths}.values())


def data_files_in(folder: str) -> list[str]:
    """Returns the folder's data files, or those in its partitions if it has no others."""
    paths = [os.path.join(folder, name) for name in files.names_in(folder)]
    inner = {os.path.join(folder, name) for name in files.folders_in(folder)}
    paths = [path for path in paths if path not in inner]
    partitions = sorted(x for x in inner if PARTITION.fullmatch(os.path.basename(x)))
    if partitions and all(_SIDECAR.fullmatch(os.path.basename(x)) for x in paths):
        paths += [path for each in partitions for path in data_files_in(each)]
        inner -= {*partitions}
    paths = _without_sidecars(paths)
    if inner and paths:
        warn(f"Leaving out the folders in {folder}: {listing(sorted(inner), most=3)}.")
    _check_shards(paths, wanted="*")
    return paths


def refuse_data_further_down(found: Sequence[str], given: Sequence[str]) -> None:
    """Refuses a folder whose own folders hold more of its data, which would be left out.

    `found` are the files to read, and `given` the files and folders that they were found from.
    """
    names_by_folder = collections.defaultdict(set)
    for folder, name in map(os.path.split, set(found) - set(given)):
        names_by_folder[folder].add(name)
    for folder, own_names in sorted(names_by_folder.items()):
        for title in sorted(files.folders_in(folder)):
            subfolder = os.path.join(folder, title)
            if subfolder in names_by_folder:  # A partition, which is read.
                continue
            if more := _more_of_the_same(subfolder, own_names):
                pattern = _pattern_like(more)
                own = os.path.join(folder, pattern)
                raise UsageError(
                    f"{folder} holds data both in itself and in its folders, such as "
                    f"{os.path.join(subfolder, more)}. Give '{own}' for its own files, or "
                    f"'{own},{os.path.join(folder, '*', pattern)}' for both."
                )


def _more_of_the_same(subfolder: str, own_names: set[str]) -> str | None:
    """Returns the name of a file there that very probably continues the files in `own_names`.

    In a folder named for a number, a date or a partition, that is any file with their ending.
    Elsewhere it is another of their numbered series, unless the folder is for evaluation.
    """
    title = os.path.basename(subfolder)
    if EVALUATION.search(title.lower()):
        return None
    names = [name for name in files.names_in(subfolder) if not _NOTICE.fullmatch(name)]
    if _NUMBER_OR_DATE.fullmatch(title) or PARTITION.fullmatch(title):
        endings = set(map(_pattern_like, own_names))
        return next((name for name in names if _pattern_like(name) in endings), None)
    series = set(map(_without_numbers, own_names))
    others = (name for name in names if name not in own_names)  # The same name is a copy's.
    return next((name for name in others if _without_numbers(name) in series), None)


def _without_numbers(name: str) -> str:
    return re.sub(r"\d+", "*", name)


def _pattern_like(path: str) -> str:
    """Returns a pattern for the files with its ending, or else with its name but any numbers."""
    name = os.path.basename(path)
    stem, ending = os.path.splitext(name)
    if ending == ".gz":
        ending = os.path.splitext(stem)[1] + ending
    return _without_numbers(f"*{ending}" if ending else name)


def _identity(path: str) -> str:
    """Returns one spelling for all the ways to write a local path."""
    local = local_path(path)
    return os.path.abspath(local) if local else path


def _shards(spec: str, base: str, count: int, suffix: str) -> list[str]:
    """Returns the paths of `base@count`, and refuses if one is missing."""
    if not 1 <= count <= _MAX_SHARDS:
        raise UsageError(f"{spec} must name from 1 to {_MAX_SHARDS:,} shards.")
    width = max(5, len(str(count)))
    paths = [f"{base}-{index:0{width}}-of-{count:0{width}}{suffix}" for index in range(count)]
    folder = os.path.dirname(base) or "."
    # One listing, as a request for each shard is slow on a bucket.
    listed = set(files.names_in(folder)) if files.is_folder(folder) else set()
    missing = [p for p in paths if os.path.basename(p) not in listed and not files.exists(p)]
    if missing:
        raise _missing(missing, count)
    return paths


def _matches(pattern: str) -> list[str]:
    """Returns the data files that match, without clutter that the pattern does not name."""
    written = set(pattern.split("/"))
    paths = [
        path
        for path in files.glob(pattern)
        if not any(map(files.is_clutter, set(path.split("/")) - written - {"."}))
    ]
    if not paths:
        raise UsageError(f"No file matches {pattern}. Check the folder and the pattern.")
    paths = _without_sidecars(paths)
    _check_shards(paths, wanted=os.path.basename(pattern))
    return paths


def _without_sidecars(paths: list[str]) -> list[str]:
    """Leaves out READMEs, indexes and the like, unless there is nothing else.

    JSON files describe other data, unless the data is JSON too.
    """
    kept = {path for path in paths if not _SIDECAR.fullmatch(os.path.basename(path))}
    if all(path.lower().endswith(".json.gz") for path in kept):
        kept |= {path for path in paths if path.lower().endswith(".json")}
    return [path for path in paths if path in kept] or paths


def _check_shards(paths: list[str], wanted: str) -> None:
    """Refuses a gap in a set of shards, unless the pattern leaves that shard out on purpose."""
    present = set(paths)
    shards = filter(None, map(_SHARD.fullmatch, paths))
    for base, count, suffix in sorted({(match[1], match[3], match[4]) for match in shards}):
        if int(count) > _MAX_SHARDS:
            continue
        names = [f"{base}-{i:0{len(count)}}-of-{count}{suffix}" for i in range(int(count) + 1)]
        expected = names[1:] if names[-1] in present else names[:-1]  # Some tools count from 1.
        missing = [
            path
            for path in expected
            if path not in present and fnmatch.fnmatchcase(os.path.basename(path), wanted)
        ]
        if missing:
            raise _missing(missing, int(count))


def _missing(paths: list[str], count: int) -> UsageError:
    return UsageError(
        f"The shard {paths[0]} is missing ({len(paths):,} of {count:,} are). "
        "Restore it, or list the files that you want."
    )
