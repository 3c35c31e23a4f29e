"""Imports each name in a file, and writes how that went to another. `trial` runs it as a script.

Each line of the result is a name, then a tab and JSON once its import has ended. So a name that
has ended the process, or hung, stands alone on the last line.
"""

import faulthandler
import functools
import json
import os
import re
import sys
import traceback
from importlib import metadata

from absl import flags

_MOST_SECONDS = 300
_owners = functools.cache(metadata.packages_distributions)


def main(names_file: str, result_file: str) -> None:
    """Tries the names in order."""
    with open(names_file, encoding="utf-8") as file:
        names = file.read().split()
    with open(result_file, "w", encoding="utf-8") as result:
        for name in names:
            faulthandler.dump_traceback_later(_MOST_SECONDS, exit=True)
            print(name, end="\t", file=result, flush=True)
            print(json.dumps(_outcome(name)), file=result, flush=True)


def _outcome(name: str) -> dict[str, object] | None:
    """Returns None if the import works, and else its error and the packages on the way."""
    module, _, member = name.rpartition(".")
    try:
        # A statement, as what an import means depends on the code that makes it.
        exec(f"from {module} import {member}" if module else f"import {member}", dict(globals()))
    except flags.DuplicateFlagError:  # Two programs, which no script would import together.
        return None
    except (Exception, SystemExit) as error:
        frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
        tops = [str(each.f_globals.get("__name__")).partition(".")[0] for each in frames]
        owners = _owners()
        return {
            "error": f"{type(error).__name__}: {error}".strip().partition("\n")[0],
            "missing": _missing_module(error),
            "packages": [x for top in tops if top != "estimator_kit" for x in owners.get(top, [])],
        }
    return None


def _missing_module(error: BaseException) -> str | None:
    if isinstance(error, ModuleNotFoundError):
        return error.name
    # A namespace, such as `google`, holds nothing but other packages.
    match = re.fullmatch(r"cannot import name '(\w+)' from '(.+)' \(unknown location\)", str(error))
    return f"{match[2]}.{match[1]}" if match else None


if __name__ == "__main__":
    main(*sys.argv[1:3])
    os._exit(0)  # A library may have started a thread that never ends.
