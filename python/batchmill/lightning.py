"""batchmill for Lightning."""

from typing import Any

from lightning import pytorch as lightning

from batchmill.torch import Stream

__all__ = ["Resume"]


class Resume(lightning.Callback):
    """Makes every checkpoint resume with the batches of an unbroken run, on any number of ranks.

    Lightning saves the loaders' states by itself, but for some kinds of checkpoint it does not load
    them, or goes on in another epoch. The run that saved the checkpoint need not have had this.

    >>> lightning.Trainer(callbacks=[Resume()]).fit(model, loader, ckpt_path="last")
    """

    def __init__(self) -> None:
        self._states: list[dict[str, Any]] = []

    def on_load_checkpoint(self, trainer: Any, pl_module: Any, checkpoint: dict[str, Any]) -> None:
        if trainer.state.fn != "fit" or not (loop := checkpoint.get("loops", {}).get("fit_loop")):
            return
        self._states = loop["state_dict"].pop("combined_loader", [])
        epochs, batches = loop["epoch_progress"], loop["epoch_loop.batch_progress"]
        if not self._states or epochs["total"]["processed"] < epochs["total"]["started"]:
            return
        # Lightning has closed the epoch: after its last batch, or because the run was stopped.
        is_cut = not batches["is_last_batch"] and batches["current"]["processed"] > 0
        for counts in (epochs["total"], epochs["current"]):
            counts["processed"] = counts["completed"] = counts["processed"] - is_cut
        if not is_cut:
            batches.update(current=dict.fromkeys(batches["current"], 0), is_last_batch=False)

    def on_train_start(self, trainer: Any, pl_module: Any) -> None:
        loaders = trainer.fit_loop._combined_loader.flattened
        stateful = [loader for loader in loaders if hasattr(loader, "load_state_dict")]
        if any(isinstance(each, Stream) and each._stage.endless for each in stateful):
            raise ValueError(
                "Lightning reads ahead of a loader that has no length, so its state would skip a "
                "batch. Leave out repeat(), and give the trainer max_steps"
            )
        states, self._states = self._states, []
        for loader, state in zip(stateful, states, strict=True) if states else ():
            loader.load_state_dict(state)

        # It ends an epoch by its own count, which a change of ranks or batch size makes wrong.
        progress = trainer.fit_loop.epoch_loop.batch_progress
        if (
            states
            and len(loaders) == 1
            and isinstance(loader, Stream)
            and not progress.is_last_batch
        ):
            root: Any = loader._stage.root
            if progress.current.ready and root.length() == trainer.num_training_batches:
                progress.current.increment_by(
                    root.length() - root.steps_left() - progress.current.ready
                )
