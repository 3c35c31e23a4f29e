"""Prints in full what calls give, on an old release or under `run`: `show FAMILY CALL ...`."""

import sys
import traceback

from tests.differential import families, observing


def main(family, *calls):
    for call in calls:
        print(call)
        try:
            for path, (value, facts) in observing.answers(call, families.load(family)).items():
                print(f"    {path}: {value!r} {facts or ''}")
        except Exception:
            traceback.print_exc(file=sys.stdout)


if __name__ == "__main__":
    main(*sys.argv[1:])
