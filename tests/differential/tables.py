"""Reads the tables of arguments that stand beside the families, and makes calls from them.

A table has paragraphs. The first line of one lists names, and each indented line below it has
arguments that they take. A name may leave out `tf.` and `tf.compat.v1.`.
"""

import inspect
import pathlib
import re

from tests.differential import names, variations

FOLDER = pathlib.Path(__file__).resolve().parent / "families"


def read(file_name):
    """Returns the lines of arguments under each name."""
    table, heading = {}, []
    for line in (FOLDER / file_name).read_text(encoding="utf-8").splitlines():
        if line.startswith(" "):
            for name in heading:
                table.setdefault(name, []).append(line.strip())
        elif not line.startswith("#"):
            heading = line.split()
    return table


def lines_for(name, table):
    """Returns a table's lines for a function or class, under whichever of its names they stand."""
    spellings = next(each for each in names.public().values() if name in each)
    short = dict.fromkeys(re.sub(r"^tf\.(compat\.v1\.)?", "", each) for each in spellings)
    return list(dict.fromkeys(line for each in short for line in table.get(each, [])))


def calls(name, lines, options, accepts, template=None):
    """Yields the variations of each accepted line. Only the first gets all of them.

    `options` is a table for `variations.options`, and `template` surrounds the call, at its `{}`.
    """
    template = (template or "{}").replace("{}", f"{name}({{}})", 1)
    accepted = [line for line in lines if accepts(template.replace("{}", line, 1))]
    if not accepted:
        yield from (template.replace("{}", line, 1) for line in lines[:1])  # To tell why not.
    for line in accepted[:1]:
        keywords = variations.options(names.look_up(name), options, taken=line)
        yield from variations.of_arguments(template, line, keywords, accepts)
    for line in accepted[1:]:
        call = template.replace("{}", line, 1)
        yield call
        yield from variations.of_inputs(
            call, ("float16", "int32", "uint8"), ("zeros", "ties", "empty"), ("unknown",)
        )


def required(name, by_parameter):
    """Returns a line that fills a function's required arguments by their names, if it can."""
    parameters = inspect.signature(names.look_up(name)).parameters.values()
    needed = [x.name for x in parameters if x.default is x.empty and x.kind != x.VAR_KEYWORD]
    if needed and all(each in by_parameter for each in needed):
        return [", ".join(by_parameter[each] for each in needed)]
    return []
