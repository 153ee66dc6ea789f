"""Train on two hosts beside one, then kill one of the two and resume.

Each host is a network namespace with its own name, and a virtual cable joins them. This needs
Linux, root and `ip`.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import redress_jax as rj
from benchmarks.large import write_graph
from redress_jax.api.learners.checkpoints import NAME as CHECKPOINT
from redress_jax.cli.main import script
from redress_jax.common.atomic import write_json

FORMAT_VERSION = 1
HOSTS = {"redress0": "10.77.0.1", "redress1": "10.77.0.2"}


def hosts(
    nodes: Annotated[int, Option(min=2000, help="Generated people.")] = 50_000,
    out: Annotated[Path, Option(help="The JSON record.")] = Path("runs/hosts.json"),
) -> None:
    """Compare one host with two, of which one is killed once there is a checkpoint."""
    with tempfile.TemporaryDirectory() as scratch, _cable():
        people, edges, one, two = (Path(scratch) / name for name in ("p.csv", "e.csv", "1", "2"))
        write_graph(nodes, people, edges)
        train = [sys.executable, "-m", "redress_jax", "train", "--nodes", str(people)]
        train += ["--edges", str(edges), "--label", "label", "--split", "split", "--out"]
        first, second = _start([*train, str(two)])
        while not (two / CHECKPOINT).exists() and first.poll() is None:
            time.sleep(1)
        second.kill()
        second.communicate()
        stopped = first.communicate()[0]
        resumed, _ = (_finish(process) for process in _start([*train, str(two)]))
        subprocess.run([*train, one], check=True, capture_output=True)
        decided = [rj.predict(folder, people, edges).prediction for folder in (one, two)]
        record = {
            "format_version": FORMAT_VERSION,
            "nodes": nodes,
            "after_the_kill": {"status": first.returncode, "told": "process was lost" in stopped},
            "resumed": resumed[resumed.index("Resuming") :].partition(",")[0],
            "one_host": _figures(one),
            "two_hosts": _figures(two),
            "same_decisions": float((decided[0] == decided[1]).mean()),
        }
    write_json(out, record)
    print(json.dumps(record, indent=1))


@contextmanager
def _cable() -> Iterator[None]:
    def ip(command: str) -> None:
        subprocess.run(["ip", *command.split()], check=True)

    made = []
    try:
        for name in HOSTS:
            ip(f"netns add {name}")
            made.append(name)
        ip("link add cable netns {} type veth peer name cable netns {}".format(*HOSTS))
        for name, address in HOSTS.items():
            ip(f"-n {name} address add {address}/24 dev cable")
            ip(f"-n {name} link set cable up")
            ip(f"-n {name} link set lo up")
        yield
    finally:
        for name in made:
            ip(f"netns delete {name}")


def _start(command: list[str]) -> list[subprocess.Popen[str]]:
    # Gloo tells the other host whichever address its own host's name stands for.
    named = ["unshare", "--uts", "sh", "-c", 'hostname "$0" && exec "$@"']
    flags = ["--coordinator", f"{HOSTS['redress0']}:7400", "--processes", "2", "--process-id"]
    return [
        subprocess.Popen(
            ["ip", "netns", "exec", name, *named, address, *command, *flags, str(place)],
            env=os.environ | {"no_proxy": ",".join(HOSTS.values()), "JAX_PLATFORMS": "cpu"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        for place, (name, address) in enumerate(HOSTS.items())
    ]


def _finish(process: subprocess.Popen[str]) -> str:
    said = process.communicate()[0]
    if process.returncode:
        sys.exit(said)
    return said


def _figures(folder: Path) -> dict[str, Any]:
    summary = json.loads((folder / "summary.json").read_text())
    figures = {name: summary[name] for name in ("ndcg", "disagreement")}
    return figures | {"accuracy": summary["utility"]["accuracy"]}


if __name__ == "__main__":
    script(hosts)
