"""The hash behind fingerprints and cache keys. Stored states and caches depend on every bit."""

from typing import Any

import numpy as np


def digest(*parts: Any) -> str:
    """A short hash of arrays' contents and of anything else's repr."""
    import hashlib

    state = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            state.update(np.ascontiguousarray(part).reshape(-1).view(np.uint8).data)
        else:
            state.update(repr(part).encode(errors="backslashreplace"))
        state.update(b"\0")
    return state.hexdigest()[:24]
