"""How a study shares its trials: among local workers, and on a Ray cluster that loses a node."""

import argparse
import os
import socket
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import Any

import qventure

SPEC = {
    "envs": ["CartPole-v1", {"env": "hills", "width": 10, "height": 10, "battery": 30}],
    "agents": ["dqn"],
    "seeds": 4,
    "missions": 100,
    "options": {"steps": 24_000},
}


def outcomes(report: qventure.Report) -> list[dict[str, Any]]:
    assert not report.failures
    return [{**row, "seconds": None} for rows in report.tables.values() for row in rows]


def workers(scratch: Path) -> None:
    qventure.study(SPEC | {"seeds": 1}, out=scratch / "compiling", progress=False)
    seconds = []
    for count in (1, 2):
        started = time.perf_counter()
        qventure.study(SPEC, out=scratch / str(count), workers=count, progress=False)
        seconds.append(time.perf_counter() - started)
    print("One worker {:.1f} s, two {:.1f} s:".format(*seconds), f"{seconds[0] / seconds[1]:.2f} x")


def cluster(scratch: Path) -> None:
    """Two nodes on this machine. The second is killed while it runs a trial."""
    if [name for _, name in socket.if_nameindex() if name.startswith(("e", "w"))]:
        sys.exit("Ray contacts outside hosts. Run this in a network namespace with no route out.")
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    import ray
    from ray.cluster_utils import Cluster

    spec, folder = SPEC | {"seeds": 2}, scratch / "ray"
    local = qventure.study(spec, out=scratch / "local", progress=False)
    nodes = Cluster(initialize_head=True, head_node_args={"num_cpus": 1})
    doomed = nodes.add_node(num_cpus=1)

    def kill_midway() -> None:
        while not list(folder.glob("trials/*/result.json")):
            time.sleep(0.1)
        time.sleep(2)
        print(f"Killing a node, with {ray.available_resources().get('CPU', 0):g} of 2 cores idle")
        nodes.remove_node(doomed, allow_graceful=False)

    threading.Thread(target=kill_midway, daemon=True).start()
    try:
        remote = qventure.study(spec, out=folder, ray=nodes.address, progress=False)
    finally:
        nodes.shutdown()
    print("The same results as a local run:", outcomes(remote) == outcomes(local))


def main() -> None:
    parts = {part.__name__: part for part in (workers, cluster)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    with tempfile.TemporaryDirectory() as scratch:
        parts[parser.parse_args().part](Path(scratch))


if __name__ == "__main__":
    main()
