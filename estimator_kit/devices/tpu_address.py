"""Finds out which TPU the flags or the environment name. Contacts nothing."""

from typing import NamedTuple

from estimator_kit.config.options.run import DeviceOptions
from estimator_kit.topology import address_syntax, environment

_CONFIG = "TPU_CONFIG"


class RequestedTpu(NamedTuple):
    address: str
    origin: str
    zone: str | None
    project: str | None
    is_made_by_service: bool
    """Whether a job service makes this node, which may then not exist yet."""

    @property
    def is_name(self) -> bool:
        return address_syntax.kind(self.address) == "name"

    @property
    def workers(self) -> list[str]:
        """The HOST:PORT of each worker in a list of grpc:// addresses."""
        return address_syntax.grpc_workers(self.address, self.origin)


def requested_tpu(options: DeviceOptions) -> RequestedTpu | None:
    name, zone, project = _read_tpu_config()
    choices = {
        address_syntax.EVERY_TPU: address_syntax.override_address(),
        "--tpu": options.tpu,
        **{x: environment.text(x) for x in ("KUBE_GOOGLE_CLOUD_TPU_ENDPOINTS", "TPU_NAME")},
        _CONFIG: name,
        "TPU_NODE_NAME": environment.text("TPU_NODE_NAME"),
    }
    for origin, address in choices.items():
        if address == name and name:  # The job's project is Google's, and holds no other node.
            return RequestedTpu(
                name, origin, options.tpu_zone or zone, options.gcp_project or project, True
            )
        if address:
            return RequestedTpu(address, origin, options.tpu_zone, options.gcp_project, False)
    return None


def _read_tpu_config() -> tuple[str | None, str | None, str | None]:
    content = environment.json_value(_CONFIG, dict)
    name, zone, project = (
        environment.field(_CONFIG, content, key, str) or None
        for key in ("tpu_node_name", "zone", "project")
    )
    if content and not name:
        raise environment.malformed(_CONFIG, "tpu_node_name", "is missing")
    return name, zone, project
