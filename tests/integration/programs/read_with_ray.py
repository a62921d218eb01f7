"""Reads the pickled sources through a Ray of its own, and pickles what comes out."""

import os
import pickle
import tempfile
from pathlib import Path

# Ray must reach for nothing beyond this machine. It would find its address by a route to a public
# one, and it reads these settings when it is imported.
os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # Loopback only, on Linux too.
os.environ["RAY_USAGE_STATS_ENABLED"] = "0"

import ray

import batchmill as bm
import batchmill.ray


def outcome(source):
    try:
        dataset = batchmill.ray.read(source, override_num_blocks=3)
    except (bm.Error, TypeError) as error:
        return error
    batches = dataset.iter_batches(batch_size=None)
    return {"count": dataset.count(), "batches": [dict(batch) for batch in batches]}


# Even with usage statistics off, Ray asks cloud metadata services where it runs, unless the home
# folder has a cluster configuration that says so.
os.environ["HOME"] = os.getcwd()
Path("ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")

with tempfile.TemporaryDirectory() as sockets:  # Their paths must be short.
    ray.init(
        address="local",
        num_cpus=1,
        num_gpus=0,
        resources={"TPU": 0},  # A TPU that Ray finds is looked up in the metadata service.
        object_store_memory=200 << 20,
        include_dashboard=False,
        _node_ip_address="127.0.0.1",
        _temp_dir=sockets,
    )
    try:
        ray.data.DataContext.get_current().execution_options.preserve_order = True
        sources = pickle.loads(Path("sources.pickle").read_bytes())
        outcomes = {name: outcome(source) for name, source in sources.items()}
        Path("outcomes.pickle").write_bytes(pickle.dumps(outcomes))
    finally:
        ray.shutdown()
