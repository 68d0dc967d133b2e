"""Imagines how a mission ends under each of a planner's options.

An option is to follow the tour to some station, and leave it there for a charger. In each of many
imagined futures the chargers stand somewhere that the readings allow, and driving costs more or
less than expected. Later charges follow a rule of thumb. All options meet the same futures.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from qventure.world.beliefs import (
    driving_rate,
    is_known,
    map_detours,
    spread_of,
    trip_energy,
    wobble_of,
)
from qventure.world.coverage import SAMPLED_TILES, coverage_of, list_unsensed, payoff_for
from qventure.world.ground import centre, length
from qventure.world.planning.stations import MOST_STATIONS, STATION, mark_stations, middle_of
from qventure.world.planning.tour import Tour
from qventure.world.state import NOWHERE, Ending, Mission, Record, Records, compiled, record_type

FUTURES = 64
NEVER, SEEK = -1, -2
"""In place of a charger: not to charge again, or to look for one that has not been seen."""

_DEPARTURES = 10  # for each charger
_CHARGERS_WEIGHED = 3
OPTIONS = 1 + _DEPARTURES * (_CHARGERS_WEIGHED + 1)

# How far the forecasts of energy miss, as measured in the simulator: as a share of the whole tour,
# of a trip, and of the steering's wobble, which grows with the root of the distance.
_PACE_DEVIATION, _TRIP_DEVIATION, _TOUR_WOBBLE, _TRIP_WOBBLE = 0.02, 0.1, 0.8, 0.7
_RETURN_SHARE = 0.8  # of a trip, since the tour is reordered from the charger
_RESERVE_SHARE, _RESERVE = 0.1, 3.0  # of the rule of thumb. Energies here are in swaths.
# Comfort is the energy left at the end, or this many times that left at a charger, up to a limit.
_SLACK_WORTH, _AMPLE_ENERGY, _DETOUR_DISLIKE = 3.0, 30.0, 0.05

OPTION = record_type(floats="energy comfort", wholes="charger station", flags="open")


class Workspace(NamedTuple):
    normals: NDArray[np.float64]
    """Evenly spread over the normal distribution, in another order for each kind of luck."""
    stations: Records
    trips: NDArray[np.float64]
    """The expected energy from each station to each charger, in the future being imagined."""
    unsensed: NDArray[np.int32]


def empty_workspace(chargers: int) -> Workspace:
    normals = np.tile(ndtri((np.arange(FUTURES) + 0.5) / FUTURES), (2 + 3 * chargers, 1))
    return Workspace(
        np.ascontiguousarray(np.random.default_rng(0).permuted(normals, axis=1).T),
        np.zeros(MOST_STATIONS + 2, STATION),
        np.zeros((chargers, MOST_STATIONS + 2)),
        np.zeros(SAMPLED_TILES, np.int32),
    )


@compiled
def forecast(
    mission: Mission, tour: Tour, work: Workspace, options: Records, payoffs: NDArray[np.float64]
) -> None:
    """List the options, with a payoff for each future."""
    map_detours(mission)
    stations = work.stations[: mark_stations(mission, tour, work.stations)]
    for charger in range(len(mission.beliefs)):
        for index in range(len(stations)):
            here = stations[index]
            known = is_known(mission.beliefs[charger])
            trip = trip_energy(mission, charger, here.x, here.y, here.z) if known else math.inf
            work.trips[charger, index] = trip
    unsensed = list_unsensed(mission, work.unsensed)
    middle = middle_of(mission, work.unsensed[:unsensed])
    _list_options(mission, stations, work.trips, options, unsensed > 0)
    for future in range(FUTURES):
        luck = work.normals[future]
        for charger in range(len(mission.beliefs)):
            if unsensed and not mission.beliefs[charger].readings:
                share = (1 + math.erf(luck[4 + 3 * charger] / math.sqrt(2))) / 2
                tile = work.unsensed[int(share * unsensed)]
                _imagine_charger(mission, stations, tile, middle, work.trips[charger])
        for index in range(OPTIONS):
            if options[index].open:
                payoff, comfort = _play_out(mission, stations, work.trips, options[index], luck)
                payoffs[index, future] = payoff
                options[index].comfort += comfort / FUTURES


@compiled
def _imagine_charger(
    mission: Mission,
    stations: Records,
    tile: int,
    middle: tuple[float, float],
    trips: NDArray[np.float64],
) -> None:
    x, y = centre(mission, tile)
    middle_x, middle_y = middle
    rate, seen = driving_rate(mission), False
    for index in range(len(stations)):
        here = stations[index]
        distance = length(x - here.x, y - here.y)
        seen |= distance <= mission.rules.sensing_range
        climb = mission.rules.climb_cost * (mission.tiles[tile].z - here.z)
        if not seen:
            distance = length(middle_x - here.x, middle_y - here.y) + length(
                x - middle_x, y - middle_y
            )
        trips[index] = max(distance * rate + climb, mission.rules.least_cost * distance)


@compiled
def _list_options(
    mission: Mission,
    stations: Records,
    trips: NDArray[np.float64],
    options: Records,
    can_seek: bool,
) -> None:
    for option in options:
        option.open, option.comfort = False, 0.0
    options[0].open, options[0].charger = True, NEVER
    options[0].station, options[0].energy = (
        len(stations) - 1,
        min(stations[-1].energy, mission.robot.battery / 2),
    )
    after, unseen = (-1.0, 0), False
    for slot in range(_CHARGERS_WEIGHED):
        nearest = (math.inf, NOWHERE)
        for charger in range(len(trips)):
            unseen |= mission.beliefs[charger].readings == 0
            if after < (trips[charger, 0], charger) < nearest:
                nearest = (trips[charger, 0], charger)
        if nearest[1] == NOWHERE:
            break
        after = nearest
        _list_departures(
            mission, stations, trips[nearest[1]], nearest[1], options[1 + slot * _DEPARTURES :]
        )
    if unseen and can_seek:
        _list_departures(mission, stations, trips[0], SEEK, options[OPTIONS - _DEPARTURES :])


@compiled
def _list_departures(
    mission: Mission, stations: Records, trips: NDArray[np.float64], charger: int, options: Records
) -> None:
    """From now until the last station from which there is some hope, ever more closely spaced."""
    last = 0
    for index in range(len(stations) - 1):
        trip = 0.0 if charger == SEEK else 0.7 * trips[index]
        if stations[index].energy + trip <= mission.robot.battery:
            last = index
    before = NOWHERE
    for index in range(_DEPARTURES):
        station = round(last * (1 - (1 - index / (_DEPARTURES - 1)) ** 1.6))
        option = options[index]
        option.open, option.charger, option.station = station != before, charger, station
        option.energy, before = stations[station].energy, station


@compiled
def _play_out(
    mission: Mission,
    stations: Records,
    trips: NDArray[np.float64],
    option: Record,
    luck: NDArray[np.float64],
) -> tuple[float, float]:
    """An option's payoff in one future, and its comfort: the least slack, and the energy saved."""
    rules, end = mission.rules, len(stations) - 1
    pace, wobble = 1 + _PACE_DEVIATION * luck[0], wobble_of(mission)
    battery, here, charger, leave = mission.robot.battery, 0, option.charger, option.station
    if charger == SEEK:
        charger = _nearest_unseen(mission, trips, leave)
    used, slack, astray = 0, math.inf, 0.0
    while True:
        ahead = stations[leave].energy - stations[here].energy
        fortune = luck[1] if charger == NEVER else luck[2 + 3 * charger]
        cost = max(ahead * pace + _TOUR_WOBBLE * wobble * math.sqrt(ahead) * fortune, 0.0)
        if cost > battery:
            reach = stations[here].energy + ahead * max(battery, 0.0) / max(cost, 1e-9)
            return _ending(mission, stations, here, reach, astray), battery - cost
        battery, here = battery - cost, leave
        if here == end:
            comfort = (
                min(slack * _SLACK_WORTH, battery, _AMPLE_ENERGY * rules.swath)
                - astray * _DETOUR_DISLIKE
            )
            return _ending(mission, stations, end, math.inf, astray), comfort
        trip, belief = trips[charger, here], mission.beliefs[charger]
        doubt = spread_of(mission, belief) if belief.readings else 0.0
        deviation = math.sqrt(
            doubt**2 + (_TRIP_WOBBLE * wobble) ** 2 * trip + (_TRIP_DEVIATION * trip) ** 2
        )
        battery -= max(trip + deviation * luck[3 + 3 * charger], 0.0)
        if battery < 0:
            return _ending(mission, stations, here, 0.0, astray), battery
        slack, astray, used = min(slack, battery), astray + 2 * trip, used | 1 << charger
        battery = rules.battery - _RETURN_SHARE * trip
        charger, leave = _rule_of_thumb(stations, trips, here, battery, used, rules.swath)


@compiled
def _nearest_unseen(mission: Mission, trips: NDArray[np.float64], station: int) -> int:
    nearest, least = NOWHERE, math.inf
    for charger in range(len(trips)):
        if not mission.beliefs[charger].readings and trips[charger, station] < least:
            nearest, least = charger, trips[charger, station]
    return nearest


@compiled
def _rule_of_thumb(
    stations: Records,
    trips: NDArray[np.float64],
    here: int,
    battery: float,
    used: int,
    swath: float,
) -> tuple[int, int]:
    """Finish if that looks safe. Otherwise take the safe charge that carries the tour farthest."""
    end, reserve = len(stations) - 1, _RESERVE * swath
    best, farthest, reach = (NEVER, end), -math.inf, stations[here].energy + battery - reserve
    if stations[end].energy + reserve <= reach:
        return best
    for charger in range(len(trips)):
        if used >> charger & 1:
            continue
        for index in range(here, end):
            energy, trip = stations[index].energy, trips[charger, index]
            if energy > reach:
                break
            if energy + trip * (1 + _RESERVE_SHARE) <= reach and energy - trip > farthest:
                best, farthest = (charger, index), energy - trip
    return best


@compiled
def _ending(mission: Mission, stations: Records, here: int, reach: float, astray: float) -> float:
    """The payoff of getting from a station to where the tour has taken `reach` energy."""
    robot, end = mission.robot, len(stations) - 1
    rules, revisits = mission.rules, robot.revisits + astray
    energy = robot.energy + astray + min(max(reach, stations[here].energy), stations[end].energy)
    if reach == math.inf:
        return payoff_for(rules, rules.goal, Ending.COMPLETED.value, revisits, energy)
    while here < end - 1 and stations[here + 1].energy < reach:
        here += 1
    last, following = stations[here], stations[min(here + 1, end)]
    share = max(reach - last.energy, 0.0) / max(following.energy - last.energy, 1e-9)
    covered = last.covered + min(share, 1.0) * (following.covered - last.covered)
    coverage = coverage_of(robot) + covered / robot.worth
    return payoff_for(rules, coverage, Ending.STRANDED.value, revisits, energy)
