"""Makes many calls of one: with each dtype, with edge values, and with each optional argument."""

import inspect
import random
import re

DTYPES = (
    "float16", "bfloat16", "float64", "int8", "int16", "int32", "int64", "uint8", "uint16",
    "complex64", "bool",
)  # fmt: skip
VALUES = ("unit", "zeros", "ties", "large", "tiny", "special", "empty")
FORMS = ("batch", "unknown", "unranked", "numpy", "list")

_NUMBERS = "tensor|variable|sparse|ragged"
_DENSE = "tensor|ids|booleans|words"


def of_inputs(call, dtypes=DTYPES, values=VALUES, forms=FORMS):
    """Returns the call with all its inputs in each dtype, with each kind of values and each form.

    An input keeps what the call has already said about it.
    """
    varied = [given(call, _NUMBERS, "dtype", each) for each in dtypes]
    varied.append(given(call, "ids", "dtype", "int64"))
    for each in values:
        makers = f"{_NUMBERS}|{_DENSE}" if each == "empty" else _NUMBERS
        varied.append(given(call, makers, "values", each))
    varied += [given(call, _DENSE, "form", each) for each in forms]
    return [each for each in varied if each != call]


def given(call, makers, keyword, value):
    """Adds a keyword to each input of the call that one of `makers` makes, and that lacks it."""

    def add(match):
        maker, arguments = match.groups()
        if f"{keyword}=" in arguments:
            return match.group()
        return f"{maker}({arguments}{', ' if arguments else ''}{keyword}={value!r})"

    return re.sub(rf"(?<![\w.])({makers})\(([^()]*)\)", add, call)


def plain(call):
    """Returns the call without the dtype, values or form that `of_inputs` gives last."""
    return re.sub(r"(, )?(dtype|values|form)='\w+'\)", ")", call)


def options(function, table, taken=""):
    """Returns `keyword=value` for each value of each optional argument of a function or class.

    `table` maps an argument's name to expressions, with `|` between them. A boolean default is also
    flipped, and a float halved. Keywords that stand in the text `taken` are left out.
    """
    found = []
    for name, parameter in inspect.signature(function).parameters.items():
        default = parameter.default
        if default is parameter.empty or re.search(rf"(?<![\w.]){name}=", _outermost(taken)):
            continue
        values = [each.strip() for each in table.get(name, "").split("|") if each]
        if isinstance(default, bool):
            values = [str(not default)]
        elif isinstance(default, float) and not values:
            values = [str(default / 2 or 0.3)]
        found += [f"{name}={value}" for value in values if value != repr(default)]
    return found


def of_arguments(template, arguments, keywords, accepts, pairs=3, **inputs):
    """Yields a call, its `of_inputs`, the call with each of `keywords`, and a few pairs of both.

    `template` is the call with `{}` for the arguments, such as `tf.abs({})`.
    """
    call = template.replace("{}", arguments, 1)
    yield call
    yield from of_inputs(call, **inputs)
    with_option = [
        template.replace("{}", ", ".join(filter(None, (arguments, each))), 1) for each in keywords
    ]
    with_option = list(filter(accepts, with_option))
    yield from with_option
    both = [each for option in with_option for each in of_inputs(option, **inputs)]
    random.Random(call).shuffle(both)
    yield from both[: pairs + len(with_option) if pairs else 0]


def _outermost(arguments):
    """Leaves out all that stands in parentheses."""
    shorter = re.sub(r"\([^()]*\)", "", arguments)
    return arguments if shorter == arguments else _outermost(shorter)
