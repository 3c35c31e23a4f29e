"""Imports each name in a file, and writes how that went to another. `trial` runs it as a script.

Each line of the result is a name, then a tab and JSON once its import has ended. So a name that
has ended the process stands alone on the last line.
"""

import json
import os
import sys
import traceback
from importlib import metadata


def main(names_file: str, result_file: str) -> None:
    """Tries the names in order."""
    with open(names_file, encoding="utf-8") as file:
        names = file.read().split()
    with open(result_file, "w", encoding="utf-8") as result:
        for name in names:
            print(name, end="\t", file=result, flush=True)
            print(json.dumps(_outcome(name)), file=result, flush=True)


def _outcome(name: str) -> dict[str, object] | None:
    """Returns None if the import works, and else its error with the packages that it went through."""
    module, _, member = name.rpartition(".")
    try:
        # A statement, as what an import means depends on the code that makes it.
        exec(f"from {module} import {member}" if module else f"import {member}", dict(globals()))
    except (Exception, SystemExit) as error:
        frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
        tops = [str(each.f_globals.get("__name__")).partition(".")[0] for each in frames]
        owners = metadata.packages_distributions()
        return {
            "error": f"{type(error).__name__}: {error}".strip().partition("\n")[0],
            "missing": error.name if isinstance(error, ModuleNotFoundError) else None,
            "packages": [x for top in tops if top != "estimator_kit" for x in owners.get(top, [])],
        }
    return None


if __name__ == "__main__":
    main(*sys.argv[1:3])
    os._exit(0)  # A library may have started a thread that never ends.
