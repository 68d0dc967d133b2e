"""Every training option, declared once for flags, files, Python and help."""

import json
import os
from typing import Annotated, Any, Literal

from cyclopts import Parameter
from pydantic import BaseModel, BeforeValidator, Field

from qventure.risk import ATTITUDES, parse
from qventure.settings import STRICT, Count, Fraction, Real, Whole


def _switch_to_word(value: Any) -> Any:
    return ("on" if value else "off") if isinstance(value, bool) else value


def _attitude_as_text(value: Any) -> Any:
    if value is None:
        return None
    attitude = parse(value)
    if type(attitude) not in ATTITUDES.values():
        raise ValueError("Input should be one of qventure.risk's attitudes, which a run can store")
    return str(attitude)


def _as_stored(value: Any) -> Any:
    """What a run folder will give back, so that resuming makes the same environment."""
    try:
        return json.loads(json.dumps(value))
    except TypeError:
        raise ValueError("Input should be JSON. For other values, pass a function") from None


def _absolute(value: Any) -> Any:
    """So that a run can be resumed from another folder."""
    is_path = isinstance(value, str | os.PathLike)
    return os.path.abspath(os.path.expanduser(value)) if is_path else value


Activation = Literal["relu", "tanh", "sigmoid"]
HeadName = Literal["scalar", "categorical", "quantile"]
Double = Literal["off", "on", "reversed"]


class Config(BaseModel):
    """Training options. The defaults here are plain DQN's, and a preset lists its departures."""

    model_config = STRICT

    preset: str = "fast"
    """Where unset options come from: fast (the default), dqn, ddqn, nfq or td-gammon."""
    steps: Count = 2_000_000
    """Agent steps over all environments, rounded up to a multiple of envs. With data they are
    iterations, and in backgammon they are games."""
    seed: Whole = Field(0, ge=0)
    """The same seed and thread count give the same run on a CPU."""
    threads: Count | None = Field(None, le=1024)
    """Cores to use. The default is all of them."""
    device: str = "auto"
    """cpu, cuda, cuda:N or mps. The default, auto, takes a GPU if there is one."""
    mixed_precision: bool = True
    """Training reads images in bfloat16 on a CPU that has instructions for it. Weights and
    evaluation stay float32."""

    env_args: Annotated[dict[str, Any], BeforeValidator(_as_stored), Parameter(parse=False)] = {}
    """Arguments for the environment's constructor. The command takes each as --env-arg."""
    data: Annotated[str | None, BeforeValidator(_absolute)] = None
    """A CSV file of logged transitions, from which nfq learns without playing."""
    envs: Count = Field(16, le=1024)
    """Environments played side by side."""
    workers: Whole = Field(0, ge=0, le=1024)
    """Processes that share slow Gymnasium environments. The run is the same with any number."""
    frame_size: Whole = Field(84, ge=36, le=160)
    """Atari frames are resized to this many pixels a side."""
    clip_rewards: bool = False
    """Learn from rewards clipped to between -1 and 1. Scores stay raw."""
    life_ends_return: bool = True
    """A lost life stops the bootstrap. The game and its score go on."""

    encoder: Literal["nature", "small"] = "nature"
    """The convolutions that read images."""
    peaks: Whole = Field(0, ge=0, le=4096)
    """Read an image by where each of this many features is strongest. 0 reads every place."""
    hidden_units: Count = Field(512, le=8192)
    """Width of each fully connected layer."""
    hidden_layers: Count = Field(1, le=8)
    """Number of fully connected layers before the output."""
    activation: Activation = "relu"
    """What follows each fully connected layer."""
    layer_norm: bool = False
    """Normalise each fully connected layer."""
    standardise: bool = False
    """Centre and scale observations by statistics of the warm-up."""
    rescale_values: bool = False
    """Count returns in a unit that follows their size. A categorical head ignores this."""
    dueling: bool = False
    """Learn a state's value and each action's advantage."""
    head: HeadName = "scalar"
    """What is predicted for each action: a mean return, or a distribution of returns."""
    atoms: Whole = Field(51, ge=2, le=512)
    """Atoms of a categorical head, or quantiles of a quantile head."""
    value_min: Real = -10.0
    """Lowest return that a categorical head can predict."""
    value_max: Real = 10.0
    """Highest return that a categorical head can predict."""
    risk: Annotated[str | None, BeforeValidator(_attitude_as_text)] = None
    """The attitude of a categorical or quantile head, such as prospect or cvar:0.25."""

    gamma: Fraction = 0.99
    """Discount for each step."""
    n_step: Count = Field(1, le=100)
    """Rewards summed before bootstrapping."""
    trace_decay: Fraction = 0.7
    """The lambda of td-gammon's eligibility traces."""
    target_network: bool = True
    """Bootstrap from a lagging copy of the network."""
    target_every: Count = 250
    """Updates between copies to the target network."""
    double: Annotated[Double, BeforeValidator(_switch_to_word)] = "off"
    """Double DQN. on: the online network picks the next action and the target network values it.
    reversed: the other way round."""
    advantage_learning: Real = Field(0.0, ge=0, lt=1)
    """Share of an action's gap to the best one that is taken from its target. Wider gaps make
    the greedy policy less sensitive to errors."""
    loss: Literal["squared", "huber"] = "squared"
    """Loss of a scalar head."""
    first_optimism: Real = Field(0.0, gt=-1, lt=1)
    """A scalar head weighs targets above its prediction by 1 plus this, and those below by 1 less
    this. Optimism seizes on rare wins, and its opposite mends rare losses."""
    last_optimism: Real = Field(0.0, gt=-1, lt=1)
    """What that moves to, between a quarter and four fifths of the run."""
    histogram_weight: Real = Field(0.0, ge=0)
    """Weight of a second loss for a scalar head: to say in which of some bins each target falls.
    It teaches the hidden layers more than a mean does."""
    separate_mean: bool = False
    """A quantile head learns its mean as a scalar head does, and only its spread by quantile
    regression, without Huber smoothing. Over long episodes both stay truer."""

    replay_size: Count = 100_000
    """Transitions kept."""
    prioritized: bool = False
    """Replay transitions more often the larger their last error."""
    priority_exponent: Fraction = 0.6
    """How strongly errors set priorities (alpha)."""
    importance_exponent: Fraction = 0.4
    """How much of the bias from priorities is corrected (beta)."""

    warmup_steps: Whole = Field(10_000, ge=0)
    """Random steps before learning starts."""
    batch_size: Count = Field(32, le=8192)
    """Transitions in an update."""
    update_every: Real = Field(4, ge=0.01)
    """Agent steps for each update."""
    epochs: Count = 25
    """Passes over all transitions in an update of nfq."""
    learning_rate: Real = Field(1e-4, gt=0)
    """The step size of Adam or of TD-Gammon, or the first one of Rprop."""
    adam_beta2: Real = Field(0.999, gt=0, lt=1)
    """How slowly Adam forgets the size of past gradients."""
    weight_decay: Real = Field(0.0, ge=0)
    """Each update shrinks the weights by this times the learning rate."""
    average_over: Count = 1
    """The agent acts with a running average of its weights over about this many updates."""
    decay_fraction: Fraction = 0.0
    """Last part of the run, over which the learning rate falls to zero."""
    final_epsilon: Fraction = 0.01
    """Chance of a random action once exploration has fallen."""
    exploration_steps: Count = 100_000
    """Steps over which the chance of a random action falls from 1."""
    longest_hold: Count = Field(1, le=10_000)
    """During exploration_steps, and until an episode's rewards vary, a random action is held for
    up to this many steps."""
    explore_by_rank: bool = False
    """A random action is most often the second best, then the third, and so on. That tests close
    calls, where most actions are plainly bad."""

    practice_fraction: Fraction = 0.0
    """First part of a run in a world, in which most missions are easier ones for practice."""

    finalists: Count = Field(1, le=100)
    """Snapshots from the run's last quarter that play off. Training hands over the winner."""
    playoff_episodes: Count = 4
    """Episodes that each finalist plays, apart from those of training and evaluation."""
    playoff_frames: Count | None = None
    """On Atari, frames after which a play-off game is cut short, so that more of them fit."""
    snapshots: Whole = Field(5, ge=0, le=1000)
    """Agents saved at even intervals, besides the latest and the best."""
    checkpoint_seconds: Real = Field(240, gt=0)
    """Longest time between checkpoints. Cheap ones come sooner."""
    eval_episodes: Whole = Field(30, ge=0)
    """Episodes scored after training. 0 skips the evaluation."""
