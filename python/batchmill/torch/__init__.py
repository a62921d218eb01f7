"""batchmill for PyTorch: loaders and streams that are `IterableDataset`s and yield tensors."""

from batchmill.torch.cyclers import LongCycler, ShortCycler, cycle
from batchmill.torch.loader import Loader
from batchmill.torch.stream import Stream, from_generator

__all__ = ["Loader", "LongCycler", "ShortCycler", "Stream", "cycle", "from_generator"]
