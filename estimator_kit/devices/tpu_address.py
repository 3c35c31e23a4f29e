"""Finds out which TPU the flags or the environment name. Contacts nothing."""

from typing import NamedTuple

from estimator_kit.config.options.run import DeviceOptions
from estimator_kit.topology import address_syntax, environment

_CONFIG = "TPU_CONFIG"


class RequestedTpu(NamedTuple):
    """A TPU's name or address, and in `origin` the flag or variable that gave it."""

    address: str
    origin: str
    zone: str | None
    project: str | None
    is_made_by_service: bool
    """Whether a job service makes this node, which may then not exist yet."""

    @property
    def is_name(self) -> bool:
        """Whether it is a Cloud TPU's name, which must be looked up."""
        return address_syntax.kind(self.address) == "name"

    @property
    def workers(self) -> list[str]:
        """The HOST:PORT of each worker in a list of grpc:// addresses."""
        return address_syntax.grpc_workers(self.address, self.origin)


def requested_tpu(options: DeviceOptions) -> RequestedTpu | None:
    """Returns the TPU from the first flag or variable that names one, or None."""
    name, zone, project = _read_tpu_config()
    choices = {
        address_syntax.EVERY_TPU: address_syntax.override_address(),
        "--tpu": options.tpu,
        **{x: environment.text(x) for x in ("KUBE_GOOGLE_CLOUD_TPU_ENDPOINTS", "TPU_NAME")},
        _CONFIG: name,
        "TPU_NODE_NAME": environment.text("TPU_NODE_NAME"),
    }
    for origin, address in choices.items():
        if name and address == name:  # The job's project is Google's, and holds no other node.
            return RequestedTpu(
                name,
                origin,
                options.tpu_zone or zone,
                options.gcp_project or project,
                is_made_by_service=True,
            )
        if address:
            return RequestedTpu(
                address, origin, options.tpu_zone, options.gcp_project, is_made_by_service=False
            )
    return None


def _read_tpu_config() -> tuple[str | None, str | None, str | None]:
    """Returns the name, zone and project of the node that a job service has made."""
    content = environment.json_value(_CONFIG, dict)
    name, zone, project = (
        environment.field(_CONFIG, content, key, str) or None
        for key in ("tpu_node_name", "zone", "project")
    )
    if content and not name:
        raise environment.malformed(_CONFIG, "tpu_node_name", "is missing")
    return name, zone, project
