"""batchmill for Hugging Face's transformers."""

import functools
from collections.abc import Mapping
from typing import Any

import transformers

from batchmill.streams.stream import Stream

__all__ = ["Trainer"]

_KEY = "loader"  # Among the callbacks' states in a checkpoint's trainer_state.json.


class Trainer(transformers.Trainer):
    """A `transformers.Trainer` whose `train_dataset` may be a loader. Checkpoints hold its place.

    A `data_collator` is given each batch as a list of rows.

    >>> Trainer(model, args, train_dataset=loader).train(resume_from_checkpoint=True)
    """

    def __init__(
        self,
        model: Any = None,
        args: Any = None,
        data_collator: Any = None,
        *more: Any,
        **options: Any,
    ) -> None:
        super().__init__(model, args, data_collator, *more, **options)
        if not hasattr(transformers.Trainer, "get_resumed_dataloader"):
            raise ImportError("batchmill.transformers needs transformers 5.27 or later")
        self._default_collator = self.data_collator if data_collator is None else None
        self.add_callback(_KeepPlace)

    def get_train_dataloader(self) -> Any:
        if not isinstance(stream := self.train_dataset, Stream):
            return super().get_train_dataloader()
        if self.data_collator is not self._default_collator:
            collator = self._get_collator_with_removed_columns(self.data_collator, "training")
            stream = stream.map(functools.partial(_collated, collator))
        own: Any = stream._then(stream._stage)
        # What the Trainer calls an epoch is a pass, which `repeat` makes several of the loader's.
        own.set_epoch = lambda epoch: stream.set_epoch(epoch * stream._stage.epochs_per_pass)
        return own

    def get_resumed_dataloader(self, dataloader: Any, num_batches: int) -> Any:
        if not isinstance(dataloader, Stream):
            return super().get_resumed_dataloader(dataloader, num_batches)
        if _KEY not in (self.state.stateful_callbacks or {}):
            raise ValueError(
                "this checkpoint has no state of a loader. To start its epoch again, set "
                "ignore_data_skip=True"
            )
        return dataloader


def _collated(collator: Any, batch: Any) -> Any:
    if not isinstance(batch, Mapping):
        raise TypeError(
            f"a data_collator takes rows of a dict of columns, not of a {type(batch).__name__}"
        )
    return collator(
        [dict(zip(batch, row, strict=True)) for row in zip(*batch.values(), strict=True)]
    )


class _KeepPlace(transformers.TrainerCallback):
    def on_train_begin(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        loader, saved = given["train_dataloader"], state.stateful_callbacks.get(_KEY)
        if saved is None or args.ignore_data_skip or not isinstance(loader, Stream):
            return
        steps = args.gradient_accumulation_steps
        now = [*loader.state_dict()["progress"][-1][:2], steps]
        before = [*saved["progress"][-1][:2], saved.get("accumulation", steps)]
        if before != now:
            raise ValueError(
                f"the world size, batch size and gradient_accumulation_steps were {before} and are "
                f"{now}. The Trainer finds its place by counting steps, so it would skip or repeat "
                "rows. Resume with the same, or set ignore_data_skip=True to start the epoch again"
            )
        loader.load_state_dict(saved)

    def on_step_end(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        loader = given["train_dataloader"]
        if isinstance(loader, Stream) and hasattr(loader, "state_dict"):
            accumulation = {"accumulation": args.gradient_accumulation_steps}
            state.stateful_callbacks[_KEY] = loader.state_dict() | accumulation
