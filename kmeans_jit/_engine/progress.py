"""Progress bars, for terminals and notebooks only."""

import sys
from collections.abc import Iterable
from typing import TypeVar

Item = TypeVar("Item")

_QUIET_SECONDS = 0.5


def tracked(
    items: Iterable[Item], what: str, verbose: object, *, open_ended: bool = False
) -> Iterable[Item]:
    """The items, with a bar that appears if they take a while. An open-ended bar just counts."""
    if not verbose or not ("ipykernel" in sys.modules or (sys.stderr and sys.stderr.isatty())):
        return items
    from tqdm import tqdm

    stream = sys.stdout if "ipykernel" in sys.modules else sys.stderr  # Jupyter paints stderr red
    return tqdm(
        iter(items) if open_ended else items, what, leave=False, delay=_QUIET_SECONDS, file=stream
    )
