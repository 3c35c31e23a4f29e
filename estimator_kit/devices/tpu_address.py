"""Which TPU the flags or the environment name. Contacts nothing."""

import re
from typing import NamedTuple

from estimator_kit.config import environment
from estimator_kit.config.options import Options
from estimator_kit.contract import UsageError

_CONFIG = "TPU_CONFIG"
_OURS = ("virtual", "pjrt")
_WORKER = re.compile(r"(grpc://)?([\w.-]+)(:[0-9]{1,5})?")


class RequestedTpu(NamedTuple):
    address: str
    origin: str
    zone: str | None
    project: str | None
    is_of_the_job: bool
    """Whether a job service makes this node, which may then not exist yet."""

    @property
    def is_name(self) -> bool:
        address = self.address
        return address != "local" and ":" not in address and not address.startswith(_OURS)

    @property
    def workers(self) -> list[str]:
        """The HOST:PORT of each worker in a list of grpc:// addresses."""
        if not self.address.startswith("grpc://"):
            return []
        matches = [_WORKER.fullmatch(each.strip()) for each in self.address.split(",")]
        ports = [int((match[3] or ":8470")[1:]) if match else 0 for match in matches]
        if not all(0 < port < 65536 for port in ports):
            raise UsageError(f"{self.origin} takes grpc://HOST:PORT, with commas between several.")
        return [f"{x[2]}:{port}" for x, port in zip(matches, ports, strict=True) if x]


def requested_tpu(options: Options) -> RequestedTpu | None:
    name, zone, project = _of_the_job()
    choices = {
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


def _of_the_job() -> tuple[str | None, str | None, str | None]:
    content = environment.json_value(_CONFIG, dict)
    name, zone, project = (
        environment.field(_CONFIG, content, key, str) or None
        for key in ("tpu_node_name", "zone", "project")
    )
    if content and not name:
        raise environment.malformed(_CONFIG, "tpu_node_name", "is missing")
    return name, zone, project
