"""The differences that stay. Each belongs to a row of the table that `scan` and the docs share.

They are in `FAMILY.txt` here. A line `# SUBJECT` names the row, and each line below it
has three patterns with ` :: ` between them: for the release, the call and the difference.
"""

import functools
import pathlib
import re

FOLDER = pathlib.Path(__file__).resolve().parent


@functools.lru_cache(None)
def by_subject():
    """Returns the patterns under each subject."""
    found = {}
    for path in sorted(FOLDER.glob("*.txt")):
        for line in filter(None, path.read_text().splitlines()):
            if line.startswith("# "):
                patterns = found.setdefault(line[2:], [])
            else:
                patterns.append(line.split(" :: "))
    return found


def covers(release, call, difference):
    return any(
        re.fullmatch(releases, release) and re.search(calls, call) and re.search(text, difference)
        for patterns in by_subject().values()
        for releases, calls, text in patterns
    )
