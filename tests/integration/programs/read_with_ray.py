"""Reads the pickled sources through a Ray of its own, and pickles what comes out."""

import pickle
from pathlib import Path

import batchmill as bm
from support.loopback import local_ray


def outcome(source):
    import batchmill.ray

    try:
        dataset = batchmill.ray.read(source, override_num_blocks=3)
    except (bm.Error, TypeError) as error:
        return error
    batches = dataset.iter_batches(batch_size=None)
    return {"count": dataset.count(), "batches": [dict(batch) for batch in batches]}


with local_ray(num_cpus=1) as ray:
    import ray.data

    ray.data.DataContext.get_current().execution_options.preserve_order = True
    sources = pickle.loads(Path("sources.pickle").read_bytes())
    outcomes = {name: outcome(source) for name, source in sources.items()}
    Path("outcomes.pickle").write_bytes(pickle.dumps(outcomes))
