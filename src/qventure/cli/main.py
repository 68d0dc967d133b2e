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
from qventure.cli.parameters import (
    Checkpoint,
    Env,
    EnvArgs,
    Json,
    Options,
    Quiet,
    Risk,
    Run,
    Seed,
    Threads,
    Workers,
    parse_env_args,
)
from qventure.learn.presets import describe_problem

app = App(
    name="qventure",
    help="Train DQN and its successors fast on an ordinary computer.",
    help_format="plaintext",
)


@app.command
def train(
    env: Annotated[
        str | None,
        Parameter(help="An Atari game such as pong, a Gymnasium id, a world, or backgammon."),
    ] = None,
    /,
    *,
    config: Annotated[Path | None, Parameter(help="A TOML file of options. Flags beat it.")] = None,
    out: Annotated[Path | None, Parameter(help="The new run folder. Default: runs/ENV.")] = None,
    env_args: EnvArgs = None,
    as_json: Json = False,
    quiet: Quiet = False,
    options: Options = None,
) -> None:
    """Train an agent, then evaluate it."""
    chosen = options.model_dump(exclude_unset=True) if options else {}
    chosen["env_args"] = parse_env_args(env_args)
    with redirect_stdout(sys.stderr):
        agent = qventure.train(env, config=config, out=out, progress=not quiet, **chosen)
    _print_trained(agent, as_json)


@app.command
def resume(
    run: Run,
    /,
    *,
    steps: Annotated[int | None, Parameter(help="A larger total than was planned.")] = None,
    env: Env = None,
    threads: Threads = None,
    device: Annotated[str | None, Parameter(help="cpu, cuda, cuda:N, mps or auto.")] = None,
    workers: Workers = None,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Go on training from a run's checkpoint, then evaluate."""
    with redirect_stdout(sys.stderr):
        agent = qventure.resume(
            run,
            steps=steps,
            env=env,
            threads=threads,
            device=device,
            workers=workers,
            progress=not quiet,
        )
    _print_trained(agent, as_json)


def _print_trained(agent: qventure.Agent, as_json: bool) -> None:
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
    episodes: Annotated[int | None, Parameter(help="Default: 30, or 2,000 in backgammon.")] = None,
    seed: Seed = None,
    risk: Risk = None,
    checkpoint: Checkpoint = "chosen",
    env: Env = None,
    env_args: EnvArgs = None,
    opponent: Annotated[
        str | None, Parameter(help="In backgammon: pubeval (the default) or random.")
    ] = None,
    threads: Threads = None,
    workers: Workers = None,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Score whole episodes."""
    with redirect_stdout(sys.stderr):
        agent = qventure.load(run, checkpoint)
        evaluation = qventure.evaluate(
            agent,
            episodes,
            seed=seed,
            risk=risk,
            env=env,
            env_args=parse_env_args(env_args),
            opponent=opponent,
            threads=threads,
            workers=workers or 0,
            progress=not quiet,
        )
    print(json.dumps(evaluation.as_dict()) if as_json else evaluation)


@app.command
def watch(
    run: Run,
    /,
    *,
    out: Annotated[Path | None, Parameter(help="An .mp4 or .gif. Default: RUN/play.mp4.")] = None,
    seed: Seed = None,
    risk: Risk = None,
    checkpoint: Checkpoint = "chosen",
    env: Env = None,
    env_args: EnvArgs = None,
    max_steps: Annotated[int | None, Parameter(help="Stop early, for a short clip.")] = None,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Record an episode, with the Q-values beside the picture."""
    with redirect_stdout(sys.stderr):
        agent = qventure.load(run, checkpoint)
        video = qventure.watch(
            agent,
            out,
            seed=seed,
            risk=risk,
            env=env,
            env_args=parse_env_args(env_args),
            max_steps=max_steps,
            progress=not quiet,
        )
    print(json.dumps({"video": str(video)}) if as_json else f"Recorded {video}")


@app.command
def export(
    run: Run,
    /,
    *,
    out: Annotated[Path | None, Parameter(help="An .onnx file. Default: RUN/policy.onnx.")] = None,
    checkpoint: Checkpoint = "chosen",
    as_json: Json = False,
) -> None:
    """Write the policy as ONNX, with its preprocessing."""
    with redirect_stdout(sys.stderr):
        model = qventure.export(qventure.load(run, checkpoint), out)
    print(json.dumps({"model": str(model)}) if as_json else f"Exported {model}")


@app.command
def rank(
    run: Run,
    /,
    *,
    roll: Annotated[tuple[int, int], Parameter(negative="", help="Two dice, as in --roll 3 1.")],
    position: Annotated[
        str | None, Parameter(help="GNU Backgammon's position ID. Default: the opening position.")
    ] = None,
    checkpoint: Checkpoint = "chosen",
    as_json: Json = False,
) -> None:
    """List a backgammon roll's plays, best first, with the chance of winning after each."""
    plays = qventure.rank(qventure.load(run, checkpoint), roll, position)
    text = "\n".join(f"{play.win_chance:6.1%}  {play.position}  {play.moves}" for play in plays)
    print(json.dumps({"plays": [play._asdict() for play in plays]}) if as_json else text)


@app.command
def explore(
    world: Annotated[str, Parameter(help="flat, hills, rugged, a map, or a scenario's TOML file.")],
    /,
    *,
    agent: Annotated[
        str,
        Parameter(
            help="The planner with an attitude (expected-utility, prospect, cvar:0.25), "
            "thesis-rational, thesis-cautious, random, first-candidate, or a run folder."
        ),
    ] = "expected-utility",
    missions: Annotated[int, Parameter(help="How many to run.")] = 100,
    seed: Annotated[int, Parameter(help="Picks the missions, the same for every agent.")] = 0,
    risk: Risk = None,
    env_args: EnvArgs = None,
    out: Annotated[
        Path | None, Parameter(help="For the table and pictures. Default: runs/WORLD-missions.")
    ] = None,
    smallest_battery: Annotated[
        bool,
        Parameter(
            negative="",
            show_default=False,
            help="Also find the least that finishes 95% of the time.",
        ),
    ] = False,
    animate: Annotated[
        bool,
        Parameter(negative="", show_default=False, help="Also write the first mission as a GIF."),
    ] = False,
    threads: Threads = None,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Send a robot on missions to cover a terrain, and draw the first."""
    with redirect_stdout(sys.stderr):
        exploration = qventure.explore(
            world,
            agent,
            missions,
            seed=seed,
            risk=risk,
            env_args=parse_env_args(env_args),
            smallest_battery=smallest_battery,
            out=out or True,
            animate=animate,
            threads=threads,
            progress=not quiet,
        )
    text = f"{exploration}\nThe table, route and pictures are in {exploration.folder}"
    print(json.dumps(exploration.as_dict()) if as_json else text)


@app.command
def study(
    spec: Annotated[str, Parameter(help="A TOML file, or the built-in thesis or atari.")],
    /,
    *,
    out: Annotated[Path | None, Parameter(help="Its folder. Default: runs/NAME-study.")] = None,
    ray: Annotated[str | None, Parameter(help="The address of a Ray cluster to run on.")] = None,
    workers: Annotated[int | None, Parameter(help="Trials at once. Default: one a core.")] = None,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Run a grid of trials, or what is missing of it, then report."""
    with redirect_stdout(sys.stderr):
        found = qventure.study(spec, out=out, ray=ray, workers=workers, progress=not quiet)
    print(json.dumps(found.as_dict()) if as_json else found)
    if found.failures:
        _stop(f"{len(found.failures)} trials failed. The same command tries them again.", 1)


@app.command
def report(
    *folders: Annotated[Path, Parameter(help="Folders of studies, runs or explorations.")],
    out: Annotated[Path | None, Parameter(help="An .html file. Default: report.html.")] = None,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Compare agents on one page, with a verdict."""
    with redirect_stdout(sys.stderr):
        found = qventure.report(*folders, out=out, progress=not quiet)
    print(json.dumps(found.as_dict()) if as_json else found)


@app.command(name="map")
def read_map(
    file: Annotated[Path, Parameter(help="A ROS .yaml, MovingAI .map, .asc, .tif or .png file.")],
    /,
    *,
    out: Annotated[Path | None, Parameter(help="A .png, .pdf or .svg picture to write.")] = None,
    cell_size: Annotated[float | None, Parameter(help="Metres, for a PNG or MovingAI map.")] = None,
    height_range: Annotated[
        tuple[float, float] | None,
        Parameter(
            negative="", allow_leading_hyphen=True, help="Metres at a PNG's black and white."
        ),
    ] = None,
    units: Annotated[
        str | None, Parameter(help="metres, feet or degrees, for a grid that does not say.")
    ] = None,
    height_units: Annotated[str | None, Parameter(help="metres or feet.")] = None,
    as_json: Json = False,
) -> None:
    """Say how a map file is read."""
    found = qventure.read_map(
        file,
        out=out,
        cell_size=cell_size,
        height_range=height_range,
        units=units,
        height_units=height_units,
    )
    print(json.dumps(found.as_dict()) if as_json else found)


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
        _stop(_with_notes(str(error), error), 1)
    except KeyboardInterrupt as interruption:
        _stop(_with_notes("Interrupted.", interruption), 130)


def _with_notes(message: str, error: BaseException) -> str:
    return "\n".join([message, *getattr(error, "__notes__", [])])


def _stop(message: str, status: int) -> NoReturn:
    print(f"qventure: {message}", file=sys.stderr)
    sys.exit(status)
