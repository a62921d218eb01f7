"""`batchmill.lightning` for the package `pytorch_lightning`, whose classes are its own."""

import pytorch_lightning

from batchmill.torch.fitting import Fitting


class Resume(Fitting, pytorch_lightning.Callback):
    """Every trainer gets it through an entry point."""
