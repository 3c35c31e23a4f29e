"""Prints docs/contrib.md: `python docs/contrib_table.py > docs/contrib.md`."""

import estimator_kit
from estimator_kit.compat.legacy.contrib import catalogue, modules

INTRODUCTION = """# `tf.contrib` coverage

What [`--tf1`](migration.md) offers, generated from the code by `docs/contrib_table.py`. A name that
is not here raises an error with the advice in the last column. A name under "Offered" needs no
extra, and the others need the extra `contrib`.

| `tf.contrib.` | Offered | With tf-slim | Otherwise use |
|---|---|---|---|"""


def listed(names):
    return " ".join(f"`{name}`" for name in sorted(names))


def row(name, family):
    from_slim = {
        each for source in family.slim for each in modules.public_names(modules.resolve(source))
    }
    from_slim |= {path for path in family.deep if "." not in path and family.slim}
    advice = [f"For `{key}`: {value}." for key, value in family.instead.items()]
    cells = [f"`{name}`", listed(family.names), listed(from_slim - set(family.names))]
    return "| " + " | ".join([*cells, " ".join([f"{family.advice}.", *advice])]) + " |"


if __name__ == "__main__":
    estimator_kit.install()
    print(INTRODUCTION)
    for name, family in catalogue.FAMILIES.items():
        print(row(name, family))
