"""The mathematics of each attitude.

It is written for NumPy and PyTorch at once, with `xp` standing for either, so that a network can
judge on its own device and take its attitude with it into ONNX.
"""

from abc import abstractmethod
from types import ModuleType
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field, model_validator

from qventure.errors import QventureError
from qventure.risk.lotteries import ranked
from qventure.settings import Real, Settings

Array = Any
Values = NDArray[np.float64]

# Below this, Tversky and Kahneman's weighting function is not monotone.
LOWEST_CURVATURE = 0.28
_TINY = 1e-30


class Attitude(Settings):
    """Outcomes lie along the last axis, and any axes before it are a batch.

    Without `probabilities` the outcomes are equally likely, as samples and quantiles are. What
    probabilities leave over pays 0. Only prospect theory heeds the `reference` point.
    """

    name: ClassVar[str]

    def value(
        self, outcomes: ArrayLike, probabilities: ArrayLike | None = None, reference: float = 0.0
    ) -> Values:
        """The worth of each lottery, in this attitude's own unit."""
        sure = self.certainty_equivalent(outcomes, probabilities, reference)
        return self._utility(sure, reference)

    def certainty_equivalent(
        self, outcomes: ArrayLike, probabilities: ArrayLike | None = None, reference: float = 0.0
    ) -> Values:
        """The sure outcome that is worth as much as each lottery."""
        outcomes, probabilities = ranked(outcomes, probabilities)
        self._check(outcomes)
        sure: Values = self.judge(outcomes, probabilities, reference, np)
        return sure

    @abstractmethod
    def judge(self, outcomes: Array, chances: Array, reference: Array, xp: ModuleType) -> Array:
        """The certainty equivalents of unchecked lotteries, whose outcomes ascend."""

    @property
    def neutral(self) -> bool:
        """Whether it takes the plain mean."""
        return False

    def _utility(self, sure: Values, reference: float) -> Values:
        return sure

    def _check(self, outcomes: Values) -> None:
        """Refuse outcomes that this attitude cannot value."""

    def __str__(self) -> str:
        changed = self.model_dump(exclude_defaults=True).items()
        return f"{self.name}:{','.join(f'{key}={value}' for key, value in changed)}".rstrip(":")


class ExpectedValue(Attitude):
    name = "expected-value"

    @property
    def neutral(self) -> bool:
        return True

    def judge(self, outcomes: Array, chances: Array, reference: Array, xp: ModuleType) -> Array:
        return (outcomes * chances).sum(-1)


class ExpectedUtility(Attitude):
    name = "expected-utility"

    utility: Literal["linear", "exponential", "power"] = "linear"
    """x, or (1 - exp(-aversion * x)) / aversion, or (wealth + x) ** exponent."""
    aversion: Real = 0.1
    """Of exponential utility, for each unit of outcome. Below 0 it seeks risk."""
    exponent: Real = Field(0.5, ge=0.01, le=10)
    """Of power utility. Above 1 it seeks risk."""
    wealth: Real = 0.0
    """What power utility adds to each outcome."""

    def __init__(self, utility: str = "linear", **settings: Any) -> None:
        super().__init__(**settings | {"utility": utility})

    @model_validator(mode="after")
    def _no_idle_settings(self) -> Self:
        owners = {"aversion": "exponential", "exponent": "power", "wealth": "power"}
        for setting, utility in owners.items():
            if setting in self.model_fields_set and utility != self.utility:
                raise ValueError(f"{setting} needs utility={utility}")
        return self

    @property
    def neutral(self) -> bool:
        return self.utility == "linear" or self.aversion == 0 or self.exponent == 1

    def judge(self, outcomes: Array, chances: Array, reference: Array, xp: ModuleType) -> Array:
        if self.neutral:
            return ExpectedValue().judge(outcomes, chances, reference, xp)
        if self.utility == "power":
            # A network's guesses can stray below zero wealth, so the curve is mirrored there.
            mean = (_signed_power(outcomes + self.wealth, self.exponent, xp) * chances).sum(-1)
            return _signed_power(mean, 1 / self.exponent, xp) - self.wealth
        powers = xp.where(chances > 0, -self.aversion * outcomes, -xp.inf)
        largest = xp.amax(powers, -1)  # taken out so that nothing overflows
        total = (xp.exp(powers - largest[..., None]) * chances).sum(-1)
        return (largest + xp.log(total)) / -self.aversion

    def _utility(self, sure: Values, reference: float) -> Values:
        if self.utility == "power":
            utility: Values = _signed_power(sure + self.wealth, self.exponent, np)
            return utility
        return sure if self.neutral else np.expm1(-self.aversion * sure) / -self.aversion

    def _check(self, outcomes: Values) -> None:
        if self.utility == "power" and outcomes.size and outcomes.min() < -self.wealth:
            raise QventureError(
                f"Power utility cannot value an outcome of {outcomes.min():g}. "
                f"Set wealth to at least {-outcomes.min():g}."
            )


class Prospect(Attitude):
    """Cumulative prospect theory, with the parameters of Tversky and Kahneman (1992)."""

    name = "prospect"

    alpha: Real = Field(0.88, ge=0.01, le=10)
    """A gain x is worth x ** alpha."""
    beta: Real = Field(0.88, ge=0.01, le=10)
    """A loss x is worth -loss_aversion * x ** beta."""
    loss_aversion: Real = Field(2.25, gt=0)
    gamma: Real = Field(0.61, gt=0, le=10)
    """Bends the weighting of gains' probabilities. At 1 it is straight."""
    delta: Real = Field(0.69, gt=0, le=10)
    """The same for losses."""
    weighting: Literal["tversky-kahneman", "prelec"] = "tversky-kahneman"

    @model_validator(mode="after")
    def _monotone(self) -> Self:
        for setting in ("gamma", "delta"):
            if self.weighting != "prelec" and getattr(self, setting) < LOWEST_CURVATURE:
                raise ValueError(
                    f"{setting} cannot be {getattr(self, setting)}. Below {LOWEST_CURVATURE}, "
                    "a likelier outcome can weigh less"
                )
        return self

    @property
    def neutral(self) -> bool:
        return self.alpha == self.beta == self.loss_aversion == self.gamma == self.delta == 1

    def weight(self, probability: ArrayLike, *, loss: bool = False) -> Values:
        """The decision weight of a gain, or a loss, that has this probability."""
        chance = np.asarray(probability, np.float64)
        if not ((chance >= 0) & (chance <= 1)).all():
            raise QventureError("A probability must be from 0 to 1.")
        weight: Values = self._bend(chance, self.delta if loss else self.gamma, np)
        return weight

    def judge(self, outcomes: Array, chances: Array, reference: Array, xp: ModuleType) -> Array:
        gain_weights = xp.flip(self._weights(xp.flip(chances, (-1,)), self.gamma, xp), (-1,))
        loss_weights = self._weights(chances, self.delta, xp)
        gains, losses = self._worth(outcomes - xp.asarray(reference)[..., None])
        value = (gains * gain_weights - losses * loss_weights).sum(-1)
        gain = value.clip(min=0) ** (1 / self.alpha)
        loss = (value.clip(max=0) / -self.loss_aversion) ** (1 / self.beta)
        return reference + gain - loss

    def _utility(self, sure: Values, reference: float) -> Values:
        gain, loss = self._worth(sure - reference)
        utility: Values = gain - loss
        return utility

    def _worth(self, changes: Array) -> tuple[Array, Array]:
        gains, losses = changes.clip(min=0), (-changes).clip(min=0)
        return gains**self.alpha, self.loss_aversion * losses**self.beta

    def _weights(self, chances: Array, curvature: float, xp: ModuleType) -> Array:
        """The decision weights of outcomes that run from the most extreme one."""
        totals = xp.cumsum(chances, -1)
        # The curve is so steep at 1 that the last total must be exactly that.
        return _steps(self._bend(totals / totals[..., -1:], curvature, xp), xp)

    def _bend(self, chance: Array, curvature: float, xp: ModuleType) -> Array:
        if self.weighting == "prelec":
            surprise = xp.abs(xp.log(chance.clip(min=_TINY)))
            return xp.exp(-(surprise**curvature)) * (chance > 0)
        bent = chance**curvature
        return bent / (bent + (1 - chance).clip(min=0) ** curvature) ** (1 / curvature)


class CVaR(Attitude):
    """Conditional value at risk: the mean of the worst outcomes."""

    name = "cvar"

    level: Real = Field(0.25, gt=0, le=1)
    """The share of outcomes that count."""

    def __init__(self, level: float = 0.25, **settings: Any) -> None:
        super().__init__(**settings | {"level": level})

    @property
    def neutral(self) -> bool:
        return self.level == 1

    def judge(self, outcomes: Array, chances: Array, reference: Array, xp: ModuleType) -> Array:
        shares = _steps((xp.cumsum(chances, -1) / self.level).clip(max=1), xp)
        return (outcomes * shares).sum(-1)

    def __str__(self) -> str:
        return f"{self.name}:{self.level}"


def _steps(totals: Array, xp: ModuleType) -> Array:
    """What each entry adds to a running total."""
    return xp.concat((totals[..., :1], totals[..., 1:] - totals[..., :-1]), axis=-1)


def _signed_power(x: Array, exponent: float, xp: ModuleType) -> Array:
    return xp.sign(x) * xp.abs(x) ** exponent
