"""Objects whose native parts are made on demand."""

from functools import cached_property
from typing import Any


class Caching:
    """What its cached properties hold is neither pickled nor copied."""

    def __getstate__(self) -> dict[str, Any]:
        kind, own = type(self), vars(self).items()
        return {k: v for k, v in own if not isinstance(getattr(kind, k, None), cached_property)}

    def _release(self) -> None:
        """Lets go of all that. It is made again if it is needed."""
        for name in vars(self).keys() - self.__getstate__().keys():
            vars(self).pop(name, None)
