"""Keeps what frameworks start on this machine's loopback, and away from any other address."""

import contextlib
import os
import socket
import sys
import tempfile
from pathlib import Path


def bind_stores():
    """A process group's store would listen on every interface."""
    from torch.distributed import TCPStore

    def store(host_name, port, world_size=None, is_master=False, *args, **options):
        if is_master:
            options["master_listen_fd"] = socket.create_server(("127.0.0.1", port)).detach()
        return TCPStore(host_name, port, world_size, is_master, *args, **options)

    sys.modules["torch.distributed.rendezvous"].TCPStore = store


@contextlib.contextmanager
def local_ray(**options):
    # Ray would find its address by a route to a public one. It reads these when it is imported.
    assert "ray" not in sys.modules
    os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # Loopback only, on Linux too.
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    # Even with usage statistics off, Ray asks cloud metadata services where it runs, unless the
    # home folder has a cluster configuration that says so.
    os.environ["HOME"] = os.getcwd()
    Path("ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    import ray

    with tempfile.TemporaryDirectory() as sockets:  # Their paths must be short.
        ray.init(
            address="local",
            num_gpus=0,
            resources={"TPU": 0},  # A TPU that Ray finds is looked up in the metadata service.
            object_store_memory=200 << 20,
            include_dashboard=False,
            _node_ip_address="127.0.0.1",
            _temp_dir=sockets,
            **options,
        )
        try:
            yield ray
        finally:
            ray.shutdown()
