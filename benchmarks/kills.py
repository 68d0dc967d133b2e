"""Kills training with SIGKILL at random moments, resumes it each time, and checks the result.

Arguments after `--` go to `qventure train`. Prints one JSON line.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

QVENTURE = [sys.executable, "-m", "qventure"]
# Saving this often lets some kills land inside a save.
DEFAULT_TRAINING = ["CartPole-v1", "--checkpoint-seconds", "0.1"]


def kill_while_training(command: list[str], run: Path, delay: float) -> bool:
    """Kill it `delay` seconds after its first save, and say whether it was writing a file."""
    latest, launched = run / "agents" / "latest.safetensors", time.time()
    with subprocess.Popen([*command, "--quiet"]) as process:
        while process.poll() is None and not (
            latest.exists() and latest.stat().st_mtime > launched
        ):
            time.sleep(0.01)
        time.sleep(delay)
        if process.poll() is not None:
            sys.exit(f"{command} ended before its kill, with status {process.returncode}.")
        process.kill()
    return any(run.glob("*/.*"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--delay", type=float, nargs=2, default=[0, 1.5], metavar=("LEAST", "MOST"))
    parser.add_argument("training", nargs="*", default=DEFAULT_TRAINING)
    args = parser.parse_args()
    rng = random.Random(0)
    with tempfile.TemporaryDirectory() as folder:
        run = Path(folder, "run")
        resume = [*QVENTURE, "resume", str(run)]
        commands = [[*QVENTURE, "train", *args.training, "--out", str(run)]] + [resume] * args.kills
        in_saves = sum(
            kill_while_training(each, run, rng.uniform(*args.delay)) for each in commands[:-1]
        )
        finished = subprocess.run([*resume, "--json"], check=True, stdout=subprocess.PIPE)
        rows = [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]
    result = json.loads(finished.stdout)
    summary = {
        "kills": args.kills,
        "kills_during_a_write": in_saves,
        "progress_rows": sum(row["kind"] == "progress" for row in rows),
        "repeated_rows": len(rows) - len({(r["kind"], r["steps"], r.get("env")) for r in rows}),
    }
    print(json.dumps(summary | {key: result[key] for key in ("steps", "seconds", "mean")}))


if __name__ == "__main__":
    main()
