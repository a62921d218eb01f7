"""batchmill for Hugging Face's transformers."""

from typing import Any

import transformers

from batchmill.base.messages import warn
from batchmill.streams.stream import Stream

__all__ = ["Trainer"]

_KEY = "loader"  # Among the callbacks' states in a checkpoint's trainer_state.json.


class Trainer(transformers.Trainer):
    """A `transformers.Trainer` whose `train_dataset` may be a loader. Checkpoints hold its place.

    >>> Trainer(model, args, train_dataset=loader).train(resume_from_checkpoint=True)
    """

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        if not hasattr(transformers.Trainer, "get_resumed_dataloader"):
            raise ImportError("batchmill.transformers needs transformers 5.27 or later")
        self.add_callback(_KeepPlace)

    def get_train_dataloader(self) -> Any:
        is_ours = isinstance(self.train_dataset, Stream)
        return self.train_dataset if is_ours else super().get_train_dataloader()

    def get_resumed_dataloader(self, dataloader: Any, num_batches: int) -> Any:
        if not isinstance(dataloader, Stream):
            return super().get_resumed_dataloader(dataloader, num_batches)
        if _KEY not in (self.state.stateful_callbacks or {}):
            raise ValueError(
                "this checkpoint has no state of a loader. To start its epoch again, set "
                "ignore_data_skip=True"
            )
        return dataloader


class _KeepPlace(transformers.TrainerCallback):
    def on_train_begin(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        loader, saved = given["train_dataloader"], state.stateful_callbacks.get(_KEY)
        if saved is None or args.ignore_data_skip or not isinstance(loader, Stream):
            return
        now = loader.state_dict()["progress"][-1][:2]
        if saved["progress"][-1][:2] != now:
            warn(
                f"The world size and batch size were {saved['progress'][-1][:2]} and are {now}. "
                "The Trainer finds its place by counting steps, so rows may be skipped or repeated."
            )
        loader.load_state_dict(saved)

    def on_step_end(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        loader = given["train_dataloader"]
        if isinstance(loader, Stream) and hasattr(loader, "state_dict"):
            state.stateful_callbacks[_KEY] = loader.state_dict()
