"""The ways of assigning rows to centres, and the rule that picks one."""

from .._kernels import codes
from . import elkan, filtering, hamerly
from .base import Shape, Strategy
from .elkan_pass import SWEEP
from .lloyd import Lloyd

ALGORITHMS = ("auto", "lloyd", "boxes", "hamerly", "elkan")
BOUNDS = ("gaps", "uppers", "lowers", "placed labels")  # the per-row arrays that strategies keep


def choose_strategy(algorithm: str, shape: Shape, k: int) -> Strategy:
    """Pick by shape alone. Bounds coarsen until they fit in memory, down to none at all."""
    # Where a row's bounds outweigh its code, sweeping half as many repays a few more distances.
    least_group = 2 if algorithm == "auto" and k >= 3 * shape.d else 1
    if algorithm == "auto":
        algorithm = _fastest(shape, k)
    if algorithm == "boxes" and shape.fits_boxes(filtering.BYTES_PER_ROW):
        return filtering.Filtering(shape.fits_sorted_copy(filtering.BYTES_PER_ROW))
    if algorithm == "elkan" and not shape.sparse and shape.d <= codes.MOST_COLUMNS:
        # A tenth is left for the threads' scratch, which grows with k.
        spare = 0.9 * shape.room - codes.bytes_per_row(shape.d) - elkan.BYTES_PER_ROW
        if (sweeps := int(min(spare, 2**31) // (2 * SWEEP))) > 0:
            return elkan.Elkan(group_size=max(least_group, -(-k // (sweeps * SWEEP))))
    keep_codes = shape.keeps_codes(hamerly.BYTES_PER_ROW)
    if algorithm != "lloyd" and shape.room >= hamerly.BYTES_PER_ROW:
        return hamerly.Hamerly(k, keep_codes)
    return Lloyd(keep_codes)


def _fastest(shape: Shape, k: int) -> str:
    n, d = shape.n, shape.d
    if n * (d + 8) * k < 250_000:
        return "lloyd"
    if shape.prefers_boxes(k):
        return "boxes"
    # Elkan's bookkeeping for a row costs about as much as this many products in a tile.
    return "elkan" if k * (d - 24) > 8000 and k >= 12 else "hamerly"
