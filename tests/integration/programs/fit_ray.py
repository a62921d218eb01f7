"""Trains under Ray Train, fails after a checkpoint, and is started again from that."""

import tempfile
from pathlib import Path

import numpy as np
import torch

import batchmill as bm
from batchmill.torch import Loader
from support.launch import pretend_cores, report
from support.loopback import local_ray

HERE = Path.cwd()


def work():
    from ray import train

    pretend_cores(8)
    model = train.torch.prepare_model(torch.nn.Linear(1, 1))
    loader, rows = Loader(bm.Arrays({"row": np.arange(28)}), 4, shuffle=True), []
    if checkpoint := train.get_checkpoint():
        loader.load_state_dict(torch.load(Path(checkpoint.path, "loader.pt")))
    for batch in loader:
        model(batch["row"].float()[:, None]).sum().backward()
        rows += batch["row"].tolist()
        if len(rows) == 8 and not checkpoint:
            report({"rows": rows}, HERE / "first")
            with tempfile.TemporaryDirectory() as folder:
                torch.save(loader.state_dict(), Path(folder, "loader.pt"))
                train.report({}, train.Checkpoint.from_directory(folder))
            train.get_all_reported_checkpoints()
            torch.distributed.barrier()
            raise RuntimeError("a planned failure")
    report({"rows": rows, "threads": loader.stats()["threads"]}, HERE / "resumed")


hook = {"worker_process_setup_hook": "support.loopback.bind_stores"}
with local_ray(num_cpus=3, runtime_env=hook):
    from ray.train import FailureConfig, RunConfig, ScalingConfig
    from ray.train.torch import TorchTrainer

    run = RunConfig(storage_path=str(HERE / "runs"), failure_config=FailureConfig(max_failures=1))
    TorchTrainer(work, scaling_config=ScalingConfig(num_workers=2), run_config=run).fit()
