"""Starts TensorFlow's servers in each way that a script can, and prints who reaches them.

It runs in a network namespace of its own, where `SECOND_ADDRESS` is its only other address.
"""

import json
import os
import socket
import threading
import time

import tensorflow as tf
from tensorflow.python.client import pywrap_tf_session

from estimator_kit.topology import open_ports

SECOND_ADDRESS = os.environ["SECOND_ADDRESS"]


def reached_from(port):
    found = []
    for host in ("127.0.0.1", SECOND_ADDRESS):
        with socket.socket() as probe:
            probe.settimeout(30)
            if probe.connect_ex((host, port)) == 0:
                found.append(host)
    return found


def new_server(*addresses):
    return tf.compat.v1.train.Server({"worker": list(addresses)}, "worker", 0)


def early_visitor(port):
    """Connects after TensorFlow has opened the port, and before it is tied to loopback."""
    tie, visitor = open_ports.tie_to_loopback, socket.socket()

    def visit_first(port):
        visitor.connect((SECOND_ADDRESS, port))
        return tie(port)

    open_ports.tie_to_loopback, starts = visit_first, []
    start, pywrap_tf_session.TF_ServerStart = pywrap_tf_session.TF_ServerStart, starts.append
    try:
        new_server(f"localhost:{port}")
    except ConnectionError as error:
        return {"error": str(error), "starts": len(starts)}
    finally:
        open_ports.tie_to_loopback, pywrap_tf_session.TF_ServerStart = tie, start


def eager_worker_that_waits(port):
    """Its fellow never comes."""
    cluster = {"worker": [f"localhost:{port}", f"localhost:{port + 1}"]}
    os.environ["TF_CONFIG"] = json.dumps(
        {"cluster": cluster, "task": {"type": "worker", "index": 0}}
    )
    threading.Thread(target=tf.distribute.MultiWorkerMirroredStrategy, daemon=True).start()
    for _ in range(600):
        if (found := reached_from(port)) == ["127.0.0.1"]:
            break
        time.sleep(0.1)
    return found


if __name__ == "__main__":
    servers = {
        "local": tf.compat.v1.train.Server.create_local_server(),
        "loopback": new_server("localhost:2001", "127.0.0.2:2002", "[::1]:2003"),
        "mixed": new_server("localhost:2004", f"{SECOND_ADDRESS}:2005"),
    }
    os.environ["ESTIMATOR_KIT_LISTEN_EVERYWHERE"] = "1"
    servers["asked"] = new_server("localhost:2006")
    del os.environ["ESTIMATOR_KIT_LISTEN_EVERYWHERE"]
    seen = {name: reached_from(int(x.target.rpartition(":")[2])) for name, x in servers.items()}
    seen["early"] = early_visitor(2007)
    seen["eager"] = eager_worker_that_waits(2008)
    print(json.dumps(seen), flush=True)
    os._exit(0)
