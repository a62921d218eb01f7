"""What Lightning's trainer needs to read and resume loaders exactly, under either of its names.

It has no hook for any of this, so the callback edits the checkpoint and the fit loop's own counts.
"""

from typing import Any

from batchmill.loader.state import is_state, step_back
from batchmill.torch.stream import Stream


class Fitting:
    """The hooks of a callback. They leave a run without a stream of this package as it is."""

    def __init__(self) -> None:
        self._states: list[dict[str, Any]] = []

    def on_save_checkpoint(self, trainer: Any, pl_module: Any, checkpoint: dict[str, Any]) -> None:
        """A batch that failed on its way to the device is counted as any other that failed."""
        loop, fetcher = _fit_loop(checkpoint), trainer.fit_loop._data_fetcher
        batches = loop and loop["epoch_loop.batch_progress"]
        if (
            batches
            and fetcher
            and not getattr(fetcher, "batches", 0)
            and fetcher.fetched > batches["current"]["ready"]
        ):
            for counts in (batches["total"], batches["current"]):
                counts["ready"] += 1

    def on_load_checkpoint(self, trainer: Any, pl_module: Any, checkpoint: dict[str, Any]) -> None:
        if trainer.state.fn != "fit" or not (loop := _fit_loop(checkpoint)):
            return
        self._states = loop["state_dict"].pop("combined_loader")
        epochs, batches = loop["epoch_progress"], loop["epoch_loop.batch_progress"]
        if batches["current"]["ready"] > batches["current"]["processed"]:  # A batch has failed.
            self._states = [step_back(each) if is_state(each) else each for each in self._states]
            batches["is_last_batch"] = False
            for counts in (batches["total"], batches["current"]):
                counts["ready"] = counts["started"] = counts["processed"]
        if epochs["total"]["processed"] < epochs["total"]["started"]:
            return
        # Lightning has closed the epoch: after its last batch, or because the run was stopped.
        is_cut = not batches["is_last_batch"] and batches["current"]["processed"] > 0
        for counts in (epochs["total"], epochs["current"]):
            counts["processed"] = counts["completed"] = counts["processed"] - is_cut
        if not is_cut:
            batches.update(current=dict.fromkeys(batches["current"], 0), is_last_batch=False)

    def on_train_start(self, trainer: Any, pl_module: Any) -> None:
        loop, states, self._states = trainer.fit_loop, self._states, []
        loaders, streams = loop._combined_loader.flattened, _streams(trainer)
        endless = [each for each in streams if each._stage.endless and each._stage.resumable]
        if reads_ahead := endless and getattr(loop._data_fetcher, "batches", None):
            for stream in streams:
                stream._stage.root.epochs.restart()
        stateful = [loader for loader in loaders if hasattr(loader, "load_state_dict")]
        for loader, state in zip(stateful, states, strict=True) if states else ():
            loader.load_state_dict(state)
        if reads_ahead:  # To see the end of what has none. A state would be one batch too far.
            loop._data_fetcher.prefetch_batches = 0
            iter(loop._data_fetcher)
        _count_passes(trainer)

        progress = loop.epoch_loop.batch_progress
        if not states or progress.is_last_batch or not progress.current.ready:
            return
        for stream in streams:
            stream.sampler.resumed = trainer.current_epoch
        # It ends an epoch by its own count, which a change of ranks or batch size makes wrong.
        if len(loaders) == len(streams) == 1 and not streams[0]._stage.repeats:
            root: Any = streams[0]._stage.root
            if root.length() == trainer.num_training_batches:
                done = root.length() - root.steps_left()
                progress.current.increment_by(done - progress.current.ready)

    def on_train_epoch_start(self, trainer: Any, pl_module: Any) -> None:
        if trainer.reload_dataloaders_every_n_epochs:
            _count_passes(trainer)
            for stream in _streams(trainer):
                stream.sampler.set_epoch(trainer.current_epoch)


def _fit_loop(checkpoint: dict[str, Any]) -> Any:
    """If it holds the state of a loader."""
    loop = checkpoint.get("loops", {}).get("fit_loop")
    states = loop["state_dict"].get("combined_loader", ()) if loop else ()
    return loop if any(map(is_state, states)) else None


def _streams(trainer: Any) -> list[Stream]:
    return [
        each for each in trainer.fit_loop._combined_loader.flattened if isinstance(each, Stream)
    ]


def _count_passes(trainer: Any) -> None:
    """The shorter of several loaders start again within an epoch."""
    batches = trainer.num_training_batches
    for stream in _streams(trainer):
        length = stream._stage.length()
        passes = -(-batches // length) if length and isinstance(batches, int) else 1
        stream.sampler.passes = 0 if trainer.overfit_batches else max(passes, 1)
