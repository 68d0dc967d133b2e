"""The `qventure` command. Each subcommand is a thin call of the Python function of its name."""

import json
import os
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, NoReturn

from cyclopts import App, CycloptsError, Parameter
from pydantic import ValidationError

import qventure
from qventure.learn.config import Config
from qventure.learn.presets import describe_problem

app = App(
    name="qventure",
    help="Train DQN and its successors fast on an ordinary computer.",
    help_format="plaintext",
)

Json = Annotated[
    bool,
    Parameter(name="--json", negative="", show_default=False, help="Print one JSON object."),
]
Quiet = Annotated[bool, Parameter(negative="", show_default=False, help="Show no progress.")]
Run = Annotated[Path, Parameter(help="A run folder.")]
Checkpoint = Annotated[str, Parameter(help="latest, best, or a snapshot's step count.")]
Seed = Annotated[int | None, Parameter(help="Picks the episodes. The default is the run's seed.")]
Env = Annotated[str | None, Parameter(help="Another protocol to try, or your own module:Id.")]
Options = Annotated[
    Config | None,
    Parameter(name="*", group="Options (the preset gives their defaults)", show_default=False),
]


@app.command
def train(
    env: Annotated[str, Parameter(help="An Atari game such as pong, or a Gymnasium id.")],
    /,
    *,
    config: Annotated[Path | None, Parameter(help="A TOML file of options. Flags beat it.")] = None,
    out: Annotated[Path | None, Parameter(help="The new run folder. Default: runs/ENV.")] = None,
    as_json: Json = False,
    quiet: Quiet = False,
    options: Options = None,
) -> None:
    """Train an agent, then evaluate it."""
    chosen = options.model_dump(exclude_unset=True) if options else {}
    with redirect_stdout(sys.stderr):
        agent = qventure.train(env, config=config, out=out, progress=not quiet, **chosen)
    fields = {"run": str(agent.run), "steps": agent.steps, "seconds": agent.seconds}
    text = f"Trained for {agent.steps:,} steps in {agent.seconds:.1f} s, into {agent.run}"
    if agent.evaluation:
        fields |= agent.evaluation.as_dict()
        text += f"\n{agent.evaluation}"
    print(json.dumps(fields) if as_json else text)


@app.command(name="eval")
def evaluate(
    run: Run,
    /,
    *,
    episodes: Annotated[int, Parameter(help="How many to play.")] = 30,
    seed: Seed = None,
    checkpoint: Checkpoint = "latest",
    env: Env = None,
    threads: Annotated[int | None, Parameter(help="Cores to use. The default is all.")] = None,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Score whole episodes."""
    with redirect_stdout(sys.stderr):
        agent = qventure.load(run, checkpoint)
        evaluation = qventure.evaluate(
            agent, episodes, seed=seed, env=env, threads=threads, progress=not quiet
        )
    print(json.dumps(evaluation.as_dict()) if as_json else evaluation)


@app.command
def watch(
    run: Run,
    /,
    *,
    out: Annotated[Path | None, Parameter(help="An .mp4 or .gif. Default: RUN/play.mp4.")] = None,
    seed: Seed = None,
    checkpoint: Checkpoint = "latest",
    env: Env = None,
    max_steps: Annotated[int | None, Parameter(help="Stop early, for a short clip.")] = None,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Record an episode, with the Q-values beside the picture."""
    with redirect_stdout(sys.stderr):
        agent = qventure.load(run, checkpoint)
        video = qventure.watch(
            agent, out, seed=seed, env=env, max_steps=max_steps, progress=not quiet
        )
    print(json.dumps({"video": str(video)}) if as_json else f"Recorded {video}")


def main(arguments: Sequence[str] | None = None) -> None:
    # As under `python -m`, the module in `module:Id-v0` may be in the working directory.
    sys.path.append(os.getcwd())
    try:
        command, bound, _ = app.parse_args(arguments, print_error=False, exit_on_error=False)
        command(*bound.args, **bound.kwargs)
    except CycloptsError as error:
        cause = error.__cause__
        _stop(describe_problem(cause) if isinstance(cause, ValidationError) else str(error), 2)
    except (qventure.QventureError, OSError) as error:
        _stop(str(error), 1)
    except KeyboardInterrupt as interruption:
        _stop(" ".join(["Interrupted.", *getattr(interruption, "__notes__", [])]), 130)


def _stop(message: str, status: int) -> NoReturn:
    print(f"qventure: {message}", file=sys.stderr)
    sys.exit(status)
