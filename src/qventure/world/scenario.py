"""Every rule of the world, declared once."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeGuard

from pydantic import Field, model_validator

from qventure.errors import QventureError, did_you_mean
from qventure.settings import Fraction, Real, Settings, Whole, read_toml

MOST_CHARGERS = 32
_LARGEST = 1e9

Amount = Annotated[Real, Field(ge=0, le=_LARGEST)]
Length = Annotated[Real, Field(ge=0.01, le=_LARGEST)]
Side = Annotated[Whole, Field(ge=1, le=2048)]
Seed = Annotated[Whole, Field(ge=0, lt=2**63)]
Place = tuple[Real, Real]

TERRAINS: dict[str, dict[str, float]] = {
    "flat": {"relief": 0, "hill_size": 11, "wall_share": 0},
    "hills": {"relief": 3, "hill_size": 11, "wall_share": 0},
    "rugged": {"relief": 4.1, "hill_size": 11, "wall_share": 0.06},
}


class Scenario(Settings):
    """Lengths are in tiles. Tile (x, y) has its centre at (x + 0.5, y + 0.5)."""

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
    start: Place = (0.5, 0.5)

    battery: Real = Field(100, gt=0, allow_inf_nan=True)
    """Energy at the start and after a charge. It may be inf."""
    climb_cost: Amount = 3
    """Energy for each unit climbed, which a descent gives back."""
    least_cost: Fraction = 0.1
    """Energy for each unit driven, on the steepest descent."""
    speed: Length = 7
    """Units a second."""
    stride: Real = Field(0.25, ge=0.01, le=1)
    """Distance between two readings of the target."""
    decision_distance: Length = 2
    """Longest drive before the agent chooses again."""
    noise: Real = Field(0.5, ge=0, le=100)
    """A reading's standard deviation on each axis, as a share of the distance."""
    cover_radius: Real = Field(0.6, ge=0.01, le=100)

    chargers: Whole = Field(3, ge=0, le=MOST_CHARGERS)
    charger_places: tuple[Place, ...] = Field((), max_length=MOST_CHARGERS)
    """Where the chargers stand in every mission, instead of at random places."""
    charger_seed: Seed | None = None
    """Gives every mission on one terrain the same random places."""
    sensing_range: Amount = 5
    charging_range: Length = 0.5

    patience: Real = Field(3, gt=0, le=_LARGEST)
    """The robot is stuck after this many batteries' worth of energy without a new tile."""
    completion_bonus: Amount = 25
    stranding_penalty: Amount = 0
    revisit_penalty: Amount = 0
    """For each entry into a tile that the robot has been in before."""
    reference: Real = Field(100, ge=-_LARGEST, le=_LARGEST)
    """The payoff from which prospect theory counts gains and losses."""

    def __init__(self, /, **settings: Any) -> None:
        if isinstance(terrain := settings.get("terrain"), str):
            settings["terrain"] = terrain.strip().lower()
        defaults = TERRAINS.get(str(settings.get("terrain")), TERRAINS["flat"])
        if isinstance(places := settings.get("charger_places"), list | tuple) and places:
            defaults = defaults | {"chargers": len(places)}
        super().__init__(**defaults | settings)

    @model_validator(mode="after")
    def _possible(self) -> Self:
        walls = set(self.walls)
        places = {"start": [self.start], "charger_places": self.charger_places, "walls": self.walls}
        for setting, points in places.items():
            for x, y in points:
                if not (0 <= x < self.width and 0 <= y < self.height):
                    size = f"{self.width} by {self.height}"
                    raise ValueError(f"{setting}: ({x:g}, {y:g}) is outside the {size} terrain")
                if setting != "walls" and (int(x), int(y)) in walls:
                    raise ValueError(f"{setting}: ({x:g}, {y:g}) is inside a wall")
        if self.charger_places and self.chargers != len(self.charger_places):
            listed = len(self.charger_places)
            raise ValueError(f"chargers is {self.chargers}, but charger_places lists {listed}")
        return self

    @property
    def tiles(self) -> int:
        return self.width * self.height

    @property
    def departures(self) -> dict[str, Any]:
        """The settings that differ from those of the built-in terrain."""
        built_in = Scenario(terrain=self.terrain).model_dump()
        return {name: value for name, value in self.model_dump().items() if value != built_in[name]}

    def __str__(self) -> str:
        return self.terrain + "".join(f", {key}={value}" for key, value in self.departures.items())


WorldLike = str | PathLike[str] | Scenario


def names_world(world: object) -> TypeGuard[WorldLike]:
    """Whether this is meant as a world, and not as another kind of environment."""
    if isinstance(world, str):
        return world.strip().lower() in TERRAINS or world.strip().lower().endswith(".toml")
    return isinstance(world, Scenario | PathLike)


def find_scenario(world: WorldLike, changes: Mapping[str, Any] | None = None) -> Scenario:
    """A built-in terrain, or a scenario or its TOML file, with some settings changed."""
    where = ""
    if isinstance(world, Scenario):
        settings = {"terrain": world.terrain, **world.departures}
    elif isinstance(world, str) and world.strip().lower() in TERRAINS:
        settings = {"terrain": world.strip().lower()}
    elif names_world(world):
        settings, where = read_toml(Path(str(world)).expanduser()), f"{world}: "
        if not settings:
            raise QventureError(
                f"{world} sets nothing. Start with a line such as terrain = 'flat'."
            )
    else:
        hint = did_you_mean(str(world), TERRAINS, f"Give {', '.join(TERRAINS)} or a .toml file.")
        raise QventureError(f"Unknown world {world!r}. {hint}")
    changed = {name.replace("-", "_"): value for name, value in (changes or {}).items()}
    try:
        return Scenario(**settings | changed)
    except QventureError as error:
        raise QventureError(f"{where}{error}") from None
