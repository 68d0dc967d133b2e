"""Reorders the next blocks of a tour by simulated annealing.

The aim is a short tour that passes by a charger whenever the battery runs low, and that senses new
ground while chargers are missing. Node 0 is the robot, and the last node is where the order ends.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qventure.world.beliefs import driving_rate, is_known, map_detours, trip_energy
from qventure.world.coverage import SAMPLED_TILES, list_unsensed
from qventure.world.dice import DICE, below, seed_dice, uniform
from qventure.world.ground import centre, count_bits, length, tile_at
from qventure.world.planning.tour import BLOCK, Tour, measure_block, work_between
from qventure.world.routing import begin_search, next_tile
from qventure.world.state import NOWHERE, Mission, Record, Records, compiled

WINDOW = 126
"""Blocks that are reordered at once, which keeps the cost linear in the terrain's area."""

_NEIGHBOURS = 7
_MOVES_FOR_EACH_BLOCK = 300
_HOTTEST, _COLDEST = 0.5, 0.1
_LEEWAY = 1.0  # a move that adds this much distance may still pay, by hills or chargers
_LONGEST_SHIFT = 12
_SEARCH_RADIUS, _BEYOND_SEARCH = 6.0, 1.3  # farther blocks count as this times the straight line
_PROBES = 62  # unsensed tiles, each a bit of a mask
_RESERVE, _RESERVE_SHARE = 3.0, 0.15  # of energy on reaching a charger, and of the trip
_COMFORT = 1.25  # energy at hand for each unit that is needed
_LATENESS = 3.0  # the cost of each unit of reserve that is missing
# The energy that relying on an unseen charger is taken to cost, and more if it is still unseen.
_UNSEEN_DETOUR, _SEEKING = 24.0, 50.0
_TURN, _REVERSAL = 0.2, 0.3  # work, since zigzags are cheapest in a straight run


class Annealing(NamedTuple):
    dice: Records
    nodes: Records
    works: NDArray[np.float64]
    """From each node to each other."""
    trips: NDArray[np.float64]
    """The energy from each node to each charger."""
    probes: NDArray[np.int64]
    """Which of some unsensed tiles each node would sense."""
    neighbours: NDArray[np.int64]
    orders: NDArray[np.int64]
    """The current order, a trial, the best so far, and each node's place in the current one."""
    energies: NDArray[np.float64]
    unsensed: NDArray[np.int32]


def empty_annealing(chargers: int) -> Annealing:
    size = WINDOW + 2
    return Annealing(
        np.zeros(1, DICE),
        np.zeros(size, BLOCK),
        np.zeros((size, size)),
        np.zeros((chargers, size)),
        np.zeros(size, np.int64),
        np.zeros((size, _NEIGHBOURS), np.int64),
        np.zeros((4, size), np.int64),
        np.zeros(size),
        np.zeros(SAMPLED_TILES, np.int32),
    )


@compiled
def improve_tour(mission: Mission, tour: Tour, work: Annealing) -> None:
    end = _gather_nodes(mission, tour, work.nodes)
    _measure_ways(mission, work, end, ends_free=tour.span.next + end - 1 == tour.span.end)
    _measure_chargers(mission, work, end)
    _anneal(mission, work, end)
    best = work.orders[2]
    for place in range(1, end + (tour.span.next + end <= tour.span.end)):
        tour.blocks[tour.span.next + place - 1] = work.nodes[best[place]]
        tour.blocks[tour.span.next + place - 1].way = work.works[best[place - 1], best[place]]


@compiled
def _gather_nodes(mission: Mission, tour: Tour, nodes: Records) -> int:
    """Copy the robot and the unfinished blocks of the window, and give the last node's index."""
    robot, span, end = mission.robot, tour.span, 1
    nodes[0].x, nodes[0].y, nodes[0].z, nodes[0].inside = robot.x, robot.y, robot.z, 0.0
    while span.next < span.end and end <= WINDOW:
        nodes[end] = tour.blocks[span.next]
        measure_block(mission, tour, nodes[end])
        span.next, end = span.next + 1, end + (nodes[end].uncovered > 0)
    nodes[end] = tour.blocks[min(span.next, span.end - 1)]
    span.next -= end - 1
    return end


@compiled
def _measure_ways(mission: Mission, work: Annealing, end: int, ends_free: bool) -> None:
    radius = _SEARCH_RADIUS * max(mission.rules.cover_radius, 1.0)
    for node in range(end + 1):
        here = work.nodes[node]
        if mission.robot.has_walls:
            begin_search(mission, here.x, here.y, NOWHERE)
            tile = next_tile(mission)
            while tile != NOWHERE and mission.nodes[tile].distance < radius:
                tile = next_tile(mission)
        for other in range(end + 1):
            there = work.nodes[other]
            distance = length(there.x - here.x, there.y - here.y)
            if mission.robot.has_walls:
                tile = tile_at(mission, there.x, there.y)
                if mission.nodes[tile].stamp == mission.search.stamp:
                    x, y = centre(mission, tile)
                    distance += mission.nodes[tile].distance - length(x - here.x, y - here.y)
                else:
                    distance = max(distance, radius) * _BEYOND_SEARCH
            work.works[node, other] = work_between(mission, here, there, distance)
        if ends_free:
            work.works[node, end] = 0
        _list_neighbours(work.works[node, :end], node, work.neighbours[node])


@compiled
def _list_neighbours(works: NDArray[np.float64], node: int, neighbours: NDArray[np.int64]) -> None:
    after = (-1.0, 0)
    for rank in range(len(neighbours)):
        nearest = (math.inf, 0)
        for other in range(len(works)):
            if works[other] < nearest[0] and after < (works[other], other) and other != node:
                nearest = (works[other], other)
        neighbours[rank], after = nearest[1], nearest


@compiled
def _measure_chargers(mission: Mission, work: Annealing, end: int) -> None:
    map_detours(mission)
    for node in range(end + 1):
        here, work.probes[node] = work.nodes[node], 0
        for charger in range(len(mission.beliefs)):
            if is_known(mission.beliefs[charger]):
                work.trips[charger, node] = trip_energy(mission, charger, here.x, here.y, here.z)
    count = list_unsensed(mission, work.unsensed)
    for probe in range(_PROBES if count else 0):
        x, y = centre(mission, work.unsensed[int((probe + 0.5) * count / _PROBES)])
        for node in range(end + 1):
            distance = length(x - work.nodes[node].x, y - work.nodes[node].y)
            work.probes[node] |= int(distance <= mission.rules.sensing_range) << probe


@compiled
def _anneal(mission: Mission, work: Annealing, end: int) -> None:
    order, trial, best, places = work.orders[0], work.orders[1], work.orders[2], work.orders[3]
    for node in range(end + 1):
        order[node] = best[node] = places[node] = node
    # Every order is judged with as many charges as would leave this one comfortable.
    lacking = _shortfall(mission, work, order, end, 0) * _COMFORT - mission.robot.battery
    charges = math.ceil(min(lacking / mission.rules.battery, len(work.trips))) if lacking > 0 else 0
    cost = least = _shortfall(mission, work, order, end, charges)
    dice, moves = work.dice[0], _MOVES_FOR_EACH_BLOCK * (end - 2)
    seed_dice(dice, 0, 0)
    temperature, cooling = _HOTTEST, (_COLDEST / _HOTTEST) ** (1 / max(moves, 1))
    for _ in range(moves):
        temperature *= cooling
        allowance = -temperature * math.log(1 - uniform(dice))
        if _propose(work, dice, end, allowance + _LEEWAY):
            trial_cost = _shortfall(mission, work, trial, end, charges)
            if trial_cost < cost + allowance:
                cost, least = trial_cost, min(least, trial_cost)
                for place in range(end + 1):
                    order[place], places[trial[place]] = trial[place], place
                    best[place] = trial[place] if cost == least else best[place]


@compiled
def _propose(work: Annealing, dice: Record, end: int, most: float) -> bool:
    """Write a trial order that joins two neighbours, unless that adds more than `most` work."""
    order, trial, places, works = work.orders[0], work.orders[1], work.orders[3], work.works
    node = below(dice, end)
    side = below(dice, 2)
    # The order is cut after each of these places.
    cut = places[node] - side
    other = places[work.neighbours[node, below(dice, _NEIGHBOURS)]] - side
    third = cut + below(dice, 2 * _LONGEST_SHIFT + 1) - _LONGEST_SHIFT if below(dice, 3) else cut
    if not below(dice, 16):
        other = third = end - 1
    first, last = min(cut, other, third), max(cut, other, third)
    middle = cut + other + third - first - last
    if first < 0 or last >= end or last - first < 2:
        return False
    a, b, c, d = order[first], order[first + 1], order[last], order[last + 1]
    added = -works[a, b] - works[c, d]
    flip_early = flip_late = True
    if first < middle < last:
        # The two stretches between the cuts change places, and one may turn round.
        early_end, late_start = order[middle], order[middle + 1]
        plain = works[a, late_start] + works[c, b] + works[early_end, d]
        early = works[a, late_start] + works[c, early_end] + works[b, d]
        late = works[a, c] + works[late_start, b] + works[early_end, d]
        flip_early, flip_late = early < min(plain, late), late <= early and late < plain
        added += min(plain, early, late) - works[early_end, late_start]
    else:
        added += works[a, c] + works[b, d]
    if added > most:
        return False
    for place in range(end + 1):
        trial[place] = order[place]
    late_length = last - middle
    for step in range(late_length):
        trial[first + 1 + step] = order[last - step if flip_late else middle + 1 + step]
    for step in range(middle - first):
        source = middle - step if flip_early else first + 1 + step
        trial[first + 1 + late_length + step] = order[source]
    return True


@compiled
def _shortfall(
    mission: Mission, work: Annealing, order: NDArray[np.int64], end: int, charges: int
) -> float:
    """An order's energy, less all that the battery and the chargers would give it."""
    rules, rate, total = mission.rules, driving_rate(mission), 0.0
    last_x = last_y = 0.0
    for place in range(1, end):
        before, node = work.nodes[order[place - 1]], work.nodes[order[place]]
        x, y = node.x - before.x, node.y - before.y
        ahead, last_x, last_y = x * last_x + y * last_y, x, y
        total += work.works[order[place - 1], order[place]] + node.inside
        total += _TURN * (ahead < 2) + _REVERSAL * (ahead < -1)
        work.energies[place] = total * rate + rules.climb_cost * (node.z - mission.robot.z)
    needed = work.energies[end - 1] + rate * work.works[order[end - 1], end]
    return float(needed - _reach(mission, work, order, end, charges) if charges else needed)


@compiled
def _reach(
    mission: Mission, work: Annealing, order: NDArray[np.int64], end: int, charges: int
) -> float:
    """The energy at which an order would strand, if each charge carried it as far as it could."""
    unseen = used = sensed = here = 0
    for belief in mission.beliefs:
        unseen += belief.readings == 0
    reach = mission.robot.battery
    for _ in range(charges):
        last = here
        while last < end - 1 and work.energies[last + 1] < reach - _RESERVE:
            last += 1
            sensed |= work.probes[order[last]]
        best, leave, farthest = NOWHERE, last, -math.inf
        if unseen:
            missed = (1 - count_bits(sensed) / _PROBES) ** unseen
            farthest = reach - _RESERVE - _UNSEEN_DETOUR - _SEEKING * missed
        for charger in range(len(mission.beliefs)):
            if not is_known(mission.beliefs[charger]) or used >> charger & 1:
                continue
            for place in range(last, here - 1, -1):
                energy, trip = work.energies[place], work.trips[charger, order[place]]
                if energy < farthest:
                    break
                late = max(energy + trip * (1 + _RESERVE_SHARE) + _RESERVE - reach, 0.0)
                if energy - trip - _LATENESS * late > farthest:
                    best, leave, farthest = charger, place, energy - trip - _LATENESS * late
        if farthest == -math.inf:
            break
        unseen, used = (unseen - 1, used) if best == NOWHERE else (unseen, used | 1 << best)
        here, reach = leave, farthest + mission.rules.battery
    return float(reach)
