"""batchmill for Lightning."""

from lightning import pytorch as lightning

from batchmill.torch.fitting import Fitting

__all__ = ["Resume"]


class Resume(Fitting, lightning.Callback):
    """Makes every checkpoint resume with the batches of an unbroken run, on any number of ranks.

    Lightning saves the loaders' states by itself, but for some kinds of checkpoint it does not load
    them, or goes on in another epoch. Every trainer gets this callback through an entry point.

    >>> lightning.Trainer().fit(model, loader, ckpt_path="last")
    """
