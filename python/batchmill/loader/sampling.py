"""What a loader needs to know of any sampler."""

import abc
from typing import NamedTuple

from batchmill import _core


class Drawn(NamedTuple):
    """The sampler of one epoch."""

    native: _core.Sampler
    digest: str = ""  # Of what the user's code gave for this epoch, if it was asked.


class Sampling(abc.ABC):
    """A sampler that has been checked against a loader's source and arguments. It pickles."""

    key: object = None
    """What saved states must agree on."""
    by_epoch = False
    """Whether each epoch needs a `draw` of its own."""
    in_batches = False
    """Whether each position is a whole batch."""
    scattered = False
    """Whether it cannot draw within windows."""
    runs_on = False
    """Whether an epoch goes on where the one before ended."""

    @abc.abstractmethod
    def draw(self, order: _core.Order, epoch: int) -> Drawn: ...
