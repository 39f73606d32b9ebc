"""Says how to install an optional dependency."""

import contextlib
from collections.abc import Iterator


@contextlib.contextmanager
def needing(requirement: str, purpose: str) -> Iterator[None]:
    """Turn a failed import in the block into one that gives the command to run."""
    try:
        yield
    except ImportError as error:
        raise ImportError(
            f"{purpose} needs a package that is missing. Run: pip install {requirement}",
            name=error.name,
        ) from error
