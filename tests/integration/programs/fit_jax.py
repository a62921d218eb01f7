"""Runs the manual's JAX recipe on two processes with two CPU devices each, and resumes it."""

import functools
import json
import os
import re
import socket

import jax
import numpy as np
from jax._src.lib import xla_client
from torch.distributed import TCPStore

import batchmill as bm
from support.launch import TESTS, report

# The coordinator and gloo listen on loopback alone, and no cluster is looked for.
rank = int(os.environ["RANK"])
store = TCPStore(os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"]))
with socket.create_server(("127.0.0.1", 0)) as free:
    address = store.compare_set("jax", "", "{}:{}".format(*free.getsockname())).decode()
make_gloo = xla_client._xla.make_gloo_tcp_collectives
xla_client._xla.make_gloo_tcp_collectives = functools.partial(make_gloo, hostname="127.0.0.1")
jax.config.update("jax_platforms", "cpu")
jax.config.update("jax_num_cpu_devices", 2)
jax.distributed.initialize(
    address, 2, rank, cluster_detection_method="deactivate", coordinator_bind_address=address
)
manual = (TESTS.parent / "docs" / "distributed.md").read_text()
recipe = re.search(r"## JAX.*?```py\n(.*?)```", manual, re.DOTALL)[1]


@jax.jit
def descend(weight, batch):
    return weight - 0.1 * jax.grad(lambda w: ((w - batch["x"]) ** 2).mean())(weight)


def fit(checkpoint):
    seen, shapes, saved = [], set(), []

    def train_step(weight, batch):
        everywhere = jax.sharding.NamedSharding(batch["x"].sharding.mesh, jax.P())
        seen.extend(np.ravel(jax.jit(lambda x: x, out_shardings=everywhere)(batch["x"])).tolist())
        shapes.add(batch["x"].shape)
        return float(descend(weight, batch))

    given = {"jax": jax, "bm": bm, "train_step": train_step, "epochs": 2, "params": 0.0}
    given["source"] = bm.Arrays({"x": np.arange(32, dtype=np.float32)[:, None]})
    given |= {"batch_size": 4, "checkpoint": checkpoint and json.loads(checkpoint)}
    exec(recipe, given := given | {"save": lambda state: saved.append(json.dumps(state))})
    return seen, list(shapes), saved, given["params"]


rows, shapes, saved, weight = fit(None)
resumed, _, _, again = fit(saved[2])
report({"rows": rows, "shapes": shapes, "resumed": resumed, "weights": [weight, again]})
