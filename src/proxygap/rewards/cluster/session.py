"""Join a Ray cluster or start one on this machine, and share its devices out among replicas."""

import logging
import os
import secrets
import sys
from typing import Any, NamedTuple
from unittest.mock import patch

from proxygap.errors import InputError, RunError, needs_extra
from proxygap.rewards.options import SPREAD

LOCAL = "local"


class Share(NamedTuple):
    """How many replicas there are, and the cores and GPUs of each."""

    workers: int
    cpus: int
    gpus: int


def connect(address: str) -> Any:
    """The `ray` module, connected. A program that has connected already keeps its cluster."""
    if address == LOCAL and "ray" not in sys.modules and "RAY_AUTH_MODE" not in os.environ:
        # So that other users of the machine cannot hand it code. Ray reads the mode once, as it is imported.
        os.environ.update(RAY_AUTH_MODE="token", RAY_AUTH_TOKEN=secrets.token_hex(32))
    # Ray would hold back repeated notices of dead workers, and print them at exit, after a report's JSON.
    os.environ.setdefault("RAY_DEDUP_LOGS", "0")
    # Ray Data's own way of starting a worker makes Ray's core print a harmless error. Real ones reach us as exceptions.
    os.environ.setdefault("RAY_BACKEND_LOG_LEVEL", "fatal")
    with needs_extra("ray"):
        import ray

    if not ray.is_initialized() and address == LOCAL:
        start_local()
    elif not ray.is_initialized():
        try:
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
        except (ConnectionError, ValueError, RuntimeError, ray.exceptions.RayError) as error:
            raise RunError(f"Cannot join a Ray cluster at {address}: {str(error).splitlines()[0]}") from error
    return ray


def start_local(**settings: Any) -> None:
    """A Ray that listens on loopback alone and contacts nothing. `settings` go to `ray.init`."""
    # Otherwise Ray finds its address by a route to a public DNS server, and listens on every interface.
    os.environ.update(RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0", RAY_USAGE_STATS_ENABLED="0")
    import ray
    from ray._private import node, ray_constants

    ray_constants.ENABLE_RAY_CLUSTER = False
    # With the dashboard and usage reports off, the API server still starts, and asks the clouds' metadata
    # addresses which of them it is on. So does the search for TPUs, unless their number is given.
    with patch.object(node.Node, "start_api_server"):
        quiet = {"include_dashboard": False, "logging_level": logging.ERROR, "log_to_driver": False}
        ray.init(LOCAL, resources={"TPU": 0}, **quiet | settings)


def share_out(nodes: list[dict[str, float]], device: str, workers: int | None) -> Share:
    """By default a replica has one GPU, or one whole machine if it is spread or there are no GPUs."""
    on_gpus = device == "cuda" or (device != "cpu" and any(node.get("GPU") for node in nodes))
    kind = "GPU" if on_gpus else "CPU"
    nodes = [node for node in nodes if node.get(kind, 0) >= 1]
    counts = [int(node[kind]) for node in nodes]
    if sum(counts) < (workers or 1):
        raise InputError(f"The Ray cluster has {sum(counts)} {kind}s, which is too few for {workers or 1} worker(s).")
    if on_gpus and device != SPREAD:
        workers, each = workers or sum(counts), 1
    else:
        workers = workers or len(nodes)
        each = max(size for size in range(1, max(counts) + 1) if sum(count // size for count in counts) >= workers)
    if not on_gpus:
        return Share(workers, each, 0)
    return Share(workers, min(int(node.get("CPU", 0) * each // node["GPU"]) for node in nodes), each)
