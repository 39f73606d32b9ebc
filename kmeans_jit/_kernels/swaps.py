"""Swap trials: move one centre elsewhere, and let only the clusters around both places respond.

A trial takes a *region* of up to LANES clusters and keeps each one's sum in a vector lane, so one
multiply-add for each value prices a row against them all. It moves rows one at a time by
Hartigan's rule, which counts how the two centres shift, and so it knows its gain at every step.
Trials only read the partition, so any number can run at once.
"""

from typing import Any, NamedTuple

import numpy as np

from .compiling import helper
from .launch import Kernel
from .partition import LANES, Partition, column_of
from .pointers import carve
from .rows import Array, DenseRows, Rows, SparseRows, by_layout, span
from .vectors import (
    at,
    bits,
    count_from,
    least,
    load,
    lowest_bit,
    maximum,
    multiply_add,
    put,
    splat,
    square_root,
    store,
    where,
)

_NOISE = 1e-13  # of a squared length: what expanding a squared distance can lose
_BY_COST = 0.625  # the share of seeds that are drawn by cost
_MOST_SWEEPS = 30
_HOPE = 4  # a swap is given up if this many more sweeps like the last would not repay it
_DISSOLVE, _SEED = -2, -1  # the steps of a swap that come before its sweeps


class Trials(NamedTuple):
    """A round of trials. One whose victim is its target swaps nothing, and only moves rows."""

    victims: Array  # the cluster to dissolve
    targets: Array  # the cluster in which its centre starts again
    draws: Array  # uniform numbers, which choose the row where it does
    regions: Array  # the cluster in each lane, or -1
    lanes: Array  # where each row of the region ends, in the order of its clusters
    touched: Array  # a bit for each lane that gained or lost a row
    gains: Array


def trial_bytes(d: int, most_rows: int) -> int:
    return 8 * LANES * (d + 4) + 8 * most_rows


@helper
def _choose_region(neighbours: Array, victim: int, target: int, region: Array) -> None:
    """The victim, the target, and the nearest neighbours of each in turn."""
    store(region, 0, splat(np.int32(-1), LANES))
    filled = 0
    for place in range(2 * LANES):
        cluster = at(neighbours, (target if place & 1 else victim) * LANES + (place >> 1))
        if filled < LANES and not bits(load(region, 0, LANES) == cluster):
            put(region, filled, cluster)
            filled += 1


@helper
def _draw_row(partition: Partition, cluster: int, draw: float) -> int:
    """A place among a cluster's rows, drawn by cost or else evenly.

    Draws by cost find a small far group, but alone they would seldom split a cluster that has one.
    """
    first, last = at(partition.starts, cluster), at(partition.starts, cluster + 1) - 1
    if draw >= _BY_COST:
        return int((draw - _BY_COST) / (1 - _BY_COST) * (last - first + 1))
    place, left = first, draw / _BY_COST * at(partition.costs, cluster)
    while place < last:
        left -= at(partition.row_costs, at(partition.members, place))
        if left < 0:
            break
        place += 1
    return place - first


@helper
def _products(rows: Rows, row: int, sums: Array) -> Any:
    first, stop = span(rows, row)
    even = odd = splat(0.0, LANES)
    index = first
    while index + 1 < stop:
        line = load(sums, column_of(rows, index, first) * LANES, LANES)
        even = multiply_add(line, at(rows.values, index), even)
        line = load(sums, column_of(rows, index + 1, first) * LANES, LANES)
        odd = multiply_add(line, at(rows.values, index + 1), odd)
        index += 2
    if index < stop:
        line = load(sums, column_of(rows, index, first) * LANES, LANES)
        even = multiply_add(line, at(rows.values, index), even)
    return even + odd


@helper
def _add_row(rows: Rows, row: int, sums: Array, shares: Any) -> None:
    first, stop = span(rows, row)
    for index in range(first, stop):
        line = column_of(rows, index, first) * LANES
        store(sums, line, multiply_add(shares, at(rows.values, index), load(sums, line, LANES)))


def _copy_sums(
    rows: DenseRows,
    partition: Partition,
    region: Array,
    weights: Any,
    listed: Array,
    lanes: Array,
    evicted: int,
    count: int,
    sums: Array,
) -> None:
    d, stride = partition.centers.shape
    for t in range(d):
        for lane in range(LANES):
            cluster = max(at(region, lane), 0)
            mass = at(partition.masses, cluster)
            put(sums, t * LANES + lane, at(partition.centers, t * stride + cluster) * mass)
        store(sums, t * LANES, where(weights > 0, load(sums, t * LANES, LANES), 0))


def _gather_sums(
    rows: SparseRows,
    partition: Partition,
    region: Array,
    weights: Any,
    listed: Array,
    lanes: Array,
    evicted: int,
    count: int,
    sums: Array,
) -> None:
    """Only the columns that the region's rows use are written, as no others will be read."""
    for place in range(count):
        first, stop = span(rows, at(listed, place))
        for index in range(first, stop):
            store(sums, column_of(rows, index, first) * LANES, splat(0.0, LANES))
    for place in range(evicted, count):
        row = at(listed, place)
        first, stop = span(rows, row)
        for index in range(first, stop):
            cell = column_of(rows, index, first) * LANES + at(lanes, place)
            put(sums, cell, at(sums, cell) + at(rows.values, index) * at(rows.weights, row))


_fill_sums = by_layout(_copy_sums, _gather_sums)


@Kernel
def run_trials(
    start: int,
    stop: int,
    scratch: Array,
    rows: Rows,
    partition: Partition,
    trials: Trials,
    spherical: bool,
    negligible: float,
) -> int:
    """Run trials and write what each would gain. Returns the number of rows priced.

    A trial ends when a sweep over its rows gains a `negligible` amount, or leaves no hope.
    """
    d, most_rows = len(partition.centers), trials.lanes.shape[1]
    sums, scratch = carve(scratch, d * LANES, np.float64)
    spill, scratch = carve(scratch, 2 * LANES, np.float64)
    listed, scratch = carve(scratch, most_rows, np.int64)
    lane_numbers, zeros, priced = count_from(0, LANES), splat(0.0, LANES), 0
    for trial in range(start, stop):
        victim, target = at(trials.victims, trial), at(trials.targets, trial)
        region, lanes, swaps = trials.regions[trial], trials.lanes[trial], victim != target
        _choose_region(partition.neighbours, victim, target, region)

        # A closed lane has no weight and an infinite sum, which no row would join.
        weights, squares, count = zeros, zeros + np.inf, 0
        for lane in range(LANES):
            cluster = at(region, lane)
            if cluster >= 0:
                for place in range(
                    at(partition.starts, cluster), at(partition.starts, cluster + 1)
                ):
                    put(listed, count, at(partition.members, place))
                    put(lanes, count, lane)
                    count += 1
                if (lane > 0 or not swaps) and at(partition.weights, cluster) > 0:
                    here = lane_numbers == lane
                    weights = where(here, at(partition.weights, cluster), weights)
                    squares = where(here, at(partition.squares, cluster), squares)
        evicted = at(partition.starts, victim + 1) - at(partition.starts, victim) if swaps else 0
        _fill_sums(rows, partition, region, weights, listed, lanes, evicted, count, sums)

        gain = turnover = at(partition.costs, victim) if swaps else 0.0
        touched: Any = 0
        for step in range(_DISSOLVE if swaps else 0, _MOST_SWEEPS):
            first, last, before = 0, count, gain
            if step == _DISSOLVE:
                last = evicted
            elif step == _SEED:
                first = evicted + _draw_row(partition, target, at(trials.draws, trial))
                last = min(first + 1, count)
            elif step == 0:
                # The evicted rows wait: far ones would drag the new, light cluster back to them.
                first = evicted
            priced += last - first
            for place in range(first, last):
                row, own = at(listed, place), np.int64(at(lanes, place))
                weight, norm = at(rows.weights, row), at(partition.norms, row)
                products = _products(rows, row, sums)
                signed = where(lane_numbers == own, -weight, zeros + weight)
                # tops / bottoms is what a unit of this row's weight costs in each cluster.
                if spherical:
                    growth = products * 2 + signed * norm
                    after = square_root(maximum(0.0, multiply_add(growth, signed, squares)))
                    bottoms = square_root(squares) + after
                    tops = (bottoms - growth) * 2
                else:
                    tops = multiply_add(weights * norm - products * 2, weights, squares)
                    bottoms = weights * (weights + signed)
                store(spill, 0, tops)
                store(spill, LANES, bottoms)
                top, bottom = at(spill, own), at(spill, LANES + own)
                if step >= 0 and not bits(tops * bottom < bottoms * top):
                    continue

                leaving = where(lane_numbers == own, weight, zeros)
                saving, price, home = top / bottom, 0.0, 0
                if step == _DISSOLVE:
                    leaving, saving = zeros, 0.0
                elif bits(leaving > weights * (1 - 1e-9)):  # the last row of a cluster stays
                    continue
                if step == _SEED:
                    squares = where(lane_numbers == 0, zeros, squares)
                else:
                    prices = where((weights > 0) & (lane_numbers != own), tops / bottoms, np.inf)
                    price = least(prices)
                    if not price < (saving - _NOISE * norm if step >= 0 else np.inf):
                        gain -= np.inf if step < 0 else 0.0
                        continue
                    home = lowest_bit(bits(prices == price))
                shares = where(lane_numbers == home, weight, zeros) - leaving
                _add_row(rows, row, sums, shares)
                squares = multiply_add(products * 2 + shares * norm, shares, squares)
                weights = weights + shares
                put(lanes, place, home)
                touched |= 1 << own | 1 << home
                gain += weight * (saving - price)
                turnover += weight * (saving + 1e-4 * norm)
            progress = gain - before
            if step >= 0 and not (progress > negligible and gain + _HOPE * progress > 0):
                break
        put(trials.gains, trial, gain - 1e-9 * turnover)
        put(trials.touched, trial, touched)
    return priced
