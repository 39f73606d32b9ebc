"""The ways of assigning rows to centres, and the rule that picks one."""

from . import elkan, hamerly
from .base import Strategy
from .boxes import Filtering
from .lloyd import Lloyd

ALGORITHMS = ("auto", "lloyd", "boxes", "hamerly", "elkan")
BOUNDS = ("gaps", "uppers", "lowers")  # the per-row arrays that strategies keep


def choose_strategy(
    algorithm: str, n: int, d: int, k: int, *, sparse: bool, cosine: bool, room: float
) -> Strategy:
    """Pick by shape alone. Bounds coarsen until they fit in `room` bytes, down to none at all."""
    if algorithm == "auto":
        algorithm = _fastest(n, d, k)
    if algorithm == "boxes" and d < 8 and not (sparse or cosine):
        return Filtering()
    if algorithm == "elkan" and not sparse:
        size = _group_size(d, k)
        affordable = (
            int(min(room / n - elkan.bytes_per_row(0), 2**31) // (2 * elkan.SWEEP)) * elkan.SWEEP
        )
        if affordable > 0:
            return elkan.Elkan(max(size, -(-k // affordable)))
    if algorithm != "lloyd" and n * hamerly.BYTES_PER_ROW <= room:
        return hamerly.Hamerly()
    return Lloyd()


def _fastest(n: int, d: int, k: int) -> str:
    if n * (d + 8) * k < 400_000:
        return "lloyd"
    return "elkan" if k * (d + 4) > 4000 else "hamerly"


def _group_size(d: int, k: int) -> int:
    return max(1, 32 // d)
