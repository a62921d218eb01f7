"""batchmill for PyTorch: loaders and streams that are `IterableDataset`s and yield tensors."""

from batchmill.torch.loader import Loader
from batchmill.torch.stream import Stream, from_generator

__all__ = ["Loader", "Stream", "from_generator"]
