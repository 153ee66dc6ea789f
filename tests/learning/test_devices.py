"""Several devices and processes against one. Processes talk over loopback only."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import sharded_program
from redress_jax.data.generated import generate


def free_address():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{probe.getsockname()[1]}"


@pytest.fixture
def start():
    """Starts Python processes, and leaves none behind."""
    started = []

    def launch(*arguments, devices=1):
        settings = {
            "JAX_PLATFORMS": "cpu",
            "JAX_NUM_CPU_DEVICES": str(devices),
            "no_proxy": "127.0.0.1",
        }
        command = [sys.executable, *map(str, arguments)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        started.append(subprocess.Popen(command, env=os.environ | settings, text=True, **pipes))
        return started[-1]

    yield launch
    for process in started:
        process.kill()
        process.wait()
        process.stdout.close()


def finish(process):
    output = process.communicate(timeout=240)[0]
    return process.returncode, output


@pytest.fixture(scope="module")
def on_one_device():
    return sharded_program.losses_and_gradients()


@pytest.mark.parametrize(("processes", "devices"), [(1, 4), (2, 1)])
def test_losses_and_gradients_match_one_device(tmp_path, start, on_one_device, processes, devices):
    program, address = Path(sharded_program.__file__), free_address()
    running = [
        start(program, tmp_path / f"{rank}.npz", address, processes, rank, devices=devices)
        for rank in range(processes)
    ]
    for rank, process in enumerate(running):
        code, output = finish(process)
        assert code == 0, output
        with np.load(tmp_path / f"{rank}.npz") as found:
            assert found["edge_shards"] == processes * devices
            for name, expected in on_one_device.items():
                if name != "edge_shards":
                    assert_allclose(
                        found[name], expected, atol=1e-5 * np.abs(expected).max(), err_msg=name
                    )


# The command, with a short search that saves at every check. `DYING` ends it without warning.
COMMAND = """
import os, sys
from redress_jax.cli.main import main
from redress_jax.data import checkpoints
from redress_jax.learning import budget
budget.Effort.__new__.__defaults__ = (60, 60, 10)
checkpoints.SECONDS_BETWEEN_SAVES = 0
{}
main(sys.argv[1:])
"""
DYING = """
original = budget.train_vanilla
def dying(problem, goal, search, progress):
    return os._exit(9) if search.state.epoch == 30 else original(problem, goal, search, progress)
budget.train_vanilla = dying
"""


def test_a_lost_process_ends_the_run_which_then_resumes(tmp_path, start):
    data = generate(nodes=200, edges=600, features=6, classes=3)
    pd.DataFrame(data.features).add_prefix("x").assign(y=data.labels).to_csv(
        tmp_path / "nodes.csv", index=False
    )

    def run(second):
        flags = [
            "train",
            "--nodes",
            tmp_path / "nodes.csv",
            "--label",
            "y",
            "--out",
            tmp_path / "model",
        ]
        flags += ["--backbone", "sgc", "--coordinator", free_address(), "--processes", 2]
        running = [
            start("-c", COMMAND.format(extra), *flags, "--process-id", rank)
            for rank, extra in enumerate(["", second])
        ]
        return list(map(finish, running))

    (code, output), (lost, _) = run(DYING)
    assert lost == 9 and code != 0
    assert "Another process was lost" in output and "Traceback" not in output
    (code, output), (other, _) = run("")
    assert (code, other) == (0, 0), output
    assert "Resuming after epoch 30" in output
    assert (tmp_path / "model" / "report.html").is_file()
