"""What a service offers in place of flags that were not given."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from estimator_kit.contract.wording import flag
from estimator_kit.topology import environment


class Offer(NamedTuple):
    value: Any
    origin: str


Offers = dict[str, Offer]


def offers_from_variables(**names: str) -> Offers:
    """Takes each option's variable."""
    found = {option: environment.text(name) for option, name in names.items()}
    return {option: Offer(value, names[option]) for option, value in found.items() if value}


def offers_from_tf_config() -> Offers:
    """A RunConfig takes the model directory from TF_CONFIG."""
    folder = environment.field(
        "TF_CONFIG", environment.json_value("TF_CONFIG", dict), "model_dir", str
    )
    return {"model_dir": Offer(folder, "TF_CONFIG")} if folder else {}


def data_to_use(offers: Offers, given: Mapping[str, Any]) -> Offers:
    """An input_fn of the user's own may read a format that the built-in sources do not."""
    if given.get("input_fn"):
        return {}
    replaced = {*given, *["eval_data"] * bool(given.get("eval_input_fn"))}
    return {name: offer for name, offer in offers.items() if name not in replaced}


def describe(service: str, taken: Offers) -> str:
    settings = (f"{flag(name)}={_as_typed(x.value)}, from {x.origin}" for name, x in taken.items())
    return "\n  ".join([f"Detected {service}", *settings])


def _as_typed(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
