"""Attitudes to risk. Each turns distributions of outcomes into numbers, over whole batches."""

from qventure.risk.attitudes import (
    Attitude,
    CVaR,
    ExpectedUtility,
    ExpectedValue,
    Prospect,
)
from qventure.risk.names import ATTITUDES, RiskLike, parse

__all__ = [
    "ATTITUDES",
    "Attitude",
    "CVaR",
    "ExpectedUtility",
    "ExpectedValue",
    "Prospect",
    "RiskLike",
    "parse",
]
