"""What a service offers in place of flags that were not given."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from estimator_kit.contract.wording import flag
from estimator_kit.topology import environment


class Offer(NamedTuple):
    """A value for an option, and the variable or setting that it comes from."""

    value: Any
    origin: str


Offers = dict[str, Offer]


def offers_from_variables(**names: str) -> Offers:
    """Takes a variable's name for each option, and offers the values of those that are set."""
    found = {option: environment.text(name) for option, name in names.items()}
    return {option: Offer(value, names[option]) for option, value in found.items() if value}


def offers_from_tf_config() -> Offers:
    """Offers the model directory in TF_CONFIG, as a RunConfig would take it."""
    content = environment.json_value("TF_CONFIG", dict)
    folder = environment.field("TF_CONFIG", content, "model_dir", str)
    return {"model_dir": Offer(folder, "TF_CONFIG")} if folder else {}


def data_to_use(offers: Offers, given: Mapping[str, Any]) -> Offers:
    """Returns the offers of data that the user has not replaced with a flag or a function.

    An input_fn of the user's own may read a format that the built-in sources do not.
    """
    if given.get("input_fn"):
        return {}
    replaced = set(given)
    if given.get("eval_input_fn") or given.get("eval_fraction"):
        replaced.add("eval_data")
    return {name: offer for name, offer in offers.items() if name not in replaced}


def describe(service: str, taken: Offers) -> str:
    """Returns the lines that tell the user which options a service has set."""
    settings = (f"{flag(name)}={_as_typed(x.value)}, from {x.origin}" for name, x in taken.items())
    return "\n  ".join([f"Detected {service}", *settings])


def _as_typed(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
