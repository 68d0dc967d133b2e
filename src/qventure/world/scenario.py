"""Every rule of the world, declared once."""

import math
from collections.abc import Mapping
from os import PathLike, fspath
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeGuard

from pydantic import BeforeValidator, Field, StrictBool, model_validator

from qventure.errors import QventureError, did_you_mean
from qventure.maps.grid import LARGEST, Coordinate, Scale, Size
from qventure.maps.reading import names_map
from qventure.settings import Fraction, Real, Whole, read_toml

MOST_CHARGERS = 32

Amount = Annotated[Real, Field(ge=0, le=LARGEST)]
Length = Annotated[Real, Field(ge=0.01, le=LARGEST)]
Side = Annotated[Whole, Field(ge=1, le=2048)]
Seed = Annotated[Whole, Field(ge=0, lt=2**63)]
Place = tuple[Coordinate, Coordinate]
Zone = tuple[Coordinate, Coordinate, Coordinate, Coordinate, Annotated[Real, Field(ge=0, le=1e6)]]


def _absolute(file: Any) -> Any:
    """So that a stored run finds its map from any folder."""
    return str(Path(file).expanduser().absolute()) if isinstance(file, str | PathLike) else file


File = Annotated[str, BeforeValidator(_absolute)]

TERRAINS: dict[str, dict[str, float]] = {
    "flat": {"relief": 0, "hill_size": 11, "wall_share": 0},
    "hills": {"relief": 3, "hill_size": 11, "wall_share": 0},
    "rugged": {"relief": 4.1, "hill_size": 11, "wall_share": 0.06},
}

MAP_FILES = ("map", "elevation")
_OF_TERRAINS = (
    "terrain",
    "width",
    "height",
    *TERRAINS["flat"],
    "walls",
    "terrain_seed",
    "cover_radius",
)
_OF_MAPS = (
    *Scale.model_fields,
    *("elevation", "elevation_origin", "tile_size", "tool_width", "robot_radius", "steepest_slope"),
)
# None stands for a default that follows from the map or the tool.
_MAP_DEFAULTS = {"battery": math.inf, "chargers": 0, "speed": 0.5, "goal": 0.95} | dict.fromkeys(
    ("start", "stride", "decision_distance", "sensing_range", "charging_range", "view_range")
)


class Scenario(Scale):
    """On a built-in terrain, lengths are in tiles, and tile (x, y) has its centre at
    (x + 0.5, y + 0.5). On a map, lengths are in metres, and places are in the map's own frame."""

    map: File | None = None
    """A floor plan or an elevation model, instead of a built-in terrain."""
    elevation: File | None = None
    """An elevation model to lay under a floor plan."""
    elevation_origin: Place | None = None
    """Where the floor plan's (0, 0) lies in the elevation model, if their frames differ."""
    tile_size: Size | None = None
    tool_width: Size | None = None
    robot_radius: Amount | None = None
    steepest_slope: Real | None = Field(None, gt=0, le=90)
    """Degrees."""

    terrain: Literal["flat", "hills", "rugged"] = "flat"
    """Gives relief, hill_size and wall_share their defaults."""
    width: Side = 20
    height: Side = 20
    relief: Amount
    """From the lowest tile to the highest."""
    hill_size: Length
    """Typical distance from one hilltop to the next."""
    wall_share: Real = Field(ge=0, le=0.3)
    """Share of the tiles that random walls take."""
    walls: tuple[tuple[Whole, Whole], ...] = ()
    """Tiles that are walls in every mission."""
    terrain_seed: Seed | None = None
    """Gives every mission the same terrain."""
    start: Place | None = (0.5, 0.5)
    goal: Real = Field(1, gt=0, le=1)
    """The coverage that completes a mission."""
    worth: tuple[Zone, ...] = Field((), max_length=10_000)
    """Rectangles as x, y, x, y and worth. Other ground is worth 1."""
    terrain_known: bool = True
    view_range: Amount | None = 4
    """How far unknown terrain is seen from the lowest ground."""
    view_gain: Amount = 1
    """What each unit of height adds to that."""
    targets: Literal["tiles", "frontiers"] = "tiles"
    """With frontiers, ground is covered by being seen."""

    battery: Real = Field(100, gt=0, allow_inf_nan=True)
    """Energy at the start and after a charge. It may be inf."""
    climb_cost: Amount = 3
    """Energy for each unit climbed, which a descent gives back."""
    least_cost: Fraction = 0.1
    """Energy for each unit driven, on the steepest descent."""
    speed: Length = 7
    """Units a second."""
    stride: Size | None = 0.25
    """Distance between two readings of the target."""
    decision_distance: Size | None = 2
    """Longest drive before the agent chooses again."""
    noise: Real = Field(0.5, ge=0, le=100)
    """A reading's standard deviation on each axis, as a share of the distance."""
    cover_radius: Real = Field(0.6, ge=0.01, le=100)

    chargers: Whole = Field(3, ge=0, le=MOST_CHARGERS)
    charger_places: tuple[Place, ...] = Field((), max_length=MOST_CHARGERS)
    """Where the chargers stand in every mission, instead of at random places."""
    charger_seed: Seed | None = None
    """Gives every mission on one terrain the same random places."""
    dock: StrictBool = False
    """Adds a charger at the start, and makes chargers known and reusable by default."""
    chargers_known: bool = False
    chargers_reusable: bool = False
    sensing_range: Amount | None = 5
    charging_range: Size | None = 0.5

    patience: Real = Field(3, gt=0, le=LARGEST)
    """The robot is stuck after this many batteries' worth of energy without a new tile."""
    completion_bonus: Amount = 25
    stranding_penalty: Amount = 0
    revisit_penalty: Amount = 0
    """For each entry into a tile that the robot has been in before."""
    energy_penalty: Amount = 0
    """For each unit of energy spent."""
    reference: Real = Field(100, ge=-LARGEST, le=LARGEST)
    """The payoff from which prospect theory counts gains and losses."""

    def __init__(self, /, **settings: Any) -> None:
        for name in ("terrain", "targets"):
            if isinstance(word := settings.get(name), str):
                settings[name] = word.strip().lower()
        super().__init__(**_defaults_for(settings) | settings)

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        plain = {name: field.default for name, field in type(self).model_fields.items()}
        for name in _OF_TERRAINS if self.map else _OF_MAPS:
            if getattr(self, name) != (plain | TERRAINS["flat"])[name]:
                kind = "built-in terrains, and not to a map" if self.map else "maps. Set map too"
                raise ValueError(f"{name} applies only to {kind}")
        if self.charger_places and self.chargers != len(self.charger_places):
            listed = len(self.charger_places)
            raise ValueError(f"chargers is {self.chargers}, but charger_places lists {listed}")
        if self.chargers + self.dock > MOST_CHARGERS:
            raise ValueError(f"chargers and the dock come to more than {MOST_CHARGERS}")
        if self.targets == "frontiers" and self.terrain_known:
            raise ValueError("targets cannot be frontiers while terrain_known is true")
        return self

    @model_validator(mode="after")
    def _on_the_terrain(self) -> Self:
        if self.map:
            return self
        walls = set(self.walls)
        start = [self.start] if self.start else []
        places = {"start": start, "charger_places": self.charger_places, "walls": self.walls}
        for setting, points in places.items():
            for x, y in points:
                if not (0 <= x < self.width and 0 <= y < self.height):
                    size = f"{self.width} by {self.height}"
                    raise ValueError(f"{setting}: ({x:g}, {y:g}) is outside the {size} terrain")
                if setting != "walls" and (int(x), int(y)) in walls:
                    raise ValueError(f"{setting}: ({x:g}, {y:g}) is inside a wall")
        return self

    @property
    def name(self) -> str:
        return Path(self.map).stem if self.map else self.terrain

    @property
    def departures(self) -> dict[str, Any]:
        """The settings that differ from their defaults."""
        settings, fields = self.model_dump(), type(self).model_fields
        defaults = {name: field.default for name, field in fields.items()} | _defaults_for(settings)
        return {
            name: value
            for name, value in settings.items()
            if value != defaults[name] and name != "terrain"
        }

    def __str__(self) -> str:
        changes = {key: value for key, value in self.departures.items() if key != "map"}
        return self.name + "".join(f", {key}={value}" for key, value in changes.items())


def _defaults_for(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Those that follow from other settings."""
    defaults: dict[str, Any] = dict(TERRAINS.get(str(settings.get("terrain")), TERRAINS["flat"]))
    if settings.get("map"):
        defaults |= _MAP_DEFAULTS
    if settings.get("dock") is True:
        defaults |= {"chargers": 0, "chargers_known": True, "chargers_reusable": True}
    if isinstance(places := settings.get("charger_places"), list | tuple) and places:
        defaults["chargers"] = len(places)
    if settings.get("targets") == "frontiers":
        defaults["terrain_known"] = False
    return defaults


WorldLike = str | PathLike[str] | Scenario


def names_world(world: object) -> TypeGuard[WorldLike]:
    """Whether this is meant as a world, and not as another kind of environment."""
    if isinstance(world, str):
        typed = world.strip().lower()
        return typed in TERRAINS or typed.endswith(".toml") or names_map(typed)
    return isinstance(world, Scenario | PathLike)


def find_scenario(world: WorldLike, changes: Mapping[str, Any] | None = None) -> Scenario:
    """A built-in terrain, a map, or a scenario or its TOML file, with some settings changed."""
    where = ""
    if isinstance(world, Scenario):
        settings = {"terrain": world.terrain, **world.departures}
    elif isinstance(world, str) and world.strip().lower() in TERRAINS:
        settings = {"terrain": world.strip().lower()}
    elif isinstance(world, str | PathLike) and names_map(fspath(world).strip()):
        settings = {"map": fspath(world).strip()}
    elif names_world(world):
        settings, where = _read_scenario(Path(str(world)).expanduser()), f"{world}: "
    else:
        advice = f"Give {', '.join(TERRAINS)}, a .toml file or a map file."
        hint = did_you_mean(str(world), TERRAINS, advice)
        raise QventureError(f"Unknown world {world!r}. {hint}")
    changed = {name.replace("-", "_"): value for name, value in (changes or {}).items()}
    try:
        return Scenario(**settings | changed)
    except QventureError as error:
        raise QventureError(f"{where}{error}") from None


def _read_scenario(file: Path) -> dict[str, Any]:
    settings = read_toml(file)
    if not settings:
        raise QventureError(f"{file} sets nothing. Start with a line such as terrain = 'flat'.")
    for name in MAP_FILES:
        if isinstance(settings.get(name), str):
            settings[name] = file.parent / Path(settings[name]).expanduser()
    return settings
