"""Several devices and processes against one. Processes talk over loopback only."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import redress_jax as rj
import sharded_program
from redress_jax.benchmark.generated import generate

pytestmark = pytest.mark.slow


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
    output = process.communicate(timeout=300)[0]
    return process.returncode, output


@pytest.fixture(scope="module")
def on_one_device():
    return sharded_program.losses_and_gradients()


@pytest.mark.parametrize(("processes", "devices"), [(1, 4), (2, 1)])
def test_losses_and_gradients_match_one_device(tmp_path, start, on_one_device, processes, devices):
    program, address = Path(sharded_program.__file__), free_address()
    running = [
        start(
            program,
            tmp_path / f"{rank}.npz",
            address,
            processes,
            rank,
            devices=devices,
        )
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


def test_on_four_devices_the_loops_place_only_a_check_s_own_figures(start):
    code, output = finish(
        start(Path(sharded_program.__file__).with_name("guarded_program.py"), devices=4)
    )
    assert code == 0, output
    found = json.loads(output.splitlines()[-1])
    assert found["devices"] == 4 and len(found["placed"]) >= 6
    # Beside some scalars, a judge of rankings is handed the outputs that the check has read.
    assert max(found["placed"]) <= found["outputs"] + 20


# The command, with a short search that saves at every check. `DYING` ends it without warning, and
# gives that process other call stacks than its partner has.
COMMAND = """
import os, sys
from redress_jax.cli.main import main
from redress_jax.api.learners import checkpoints
from redress_jax.training import devices, loop, methods
methods.LIMITS = methods.EpochLimits(60, 60, 10)
checkpoints.SECONDS_BETWEEN_SAVES, devices.SILENCE_SECONDS = 0, 15
{}
main(sys.argv[1:])
"""
DYING = """
original = loop.advance
def dying(problem, objective, state, *rest):
    return os._exit(9) if int(state.epoch) == 30 else original(problem, objective, state, *rest)
loop.advance = dying
"""


def table(tmp_path, classes):
    data, nodes = (
        generate(nodes=200, edges=600, features=6, classes=classes),
        tmp_path / "nodes.csv",
    )
    pd.DataFrame(data.features).add_prefix("x").assign(y=data.labels).to_csv(nodes, index=False)
    folders = ["--out", tmp_path / "model", "--records", tmp_path / "records"]
    return ["train", "--nodes", nodes, "--label", "y", *folders]


def run_two(start, flags, second_program="", second_flags=()):
    address = free_address()
    flags = [*flags, "--backbone", "sgc", "--coordinator", address, "--processes", 2]
    first = start("-c", COMMAND.format(""), *flags, "--process-id", 0)
    second = start("-c", COMMAND.format(second_program), *flags, "--process-id", 1, *second_flags)
    return finish(first), finish(second)


def test_the_core_gives_the_unsharded_values_within_a_users_own_mesh(start):
    code, output = finish(start(Path(__file__).parents[1] / "meshes_program.py", devices=2))
    assert code == 0, output


def test_a_model_trained_on_four_devices_predicts_on_one(tmp_path, start):
    flags = [*table(tmp_path, 2), "--backbone", "sage"]
    code, output = finish(start("-c", COMMAND.format(""), *flags, devices=4))
    assert code == 0 and "between 4 devices" in output, output
    stored = pd.read_csv(tmp_path / "records" / "predictions.csv")
    found = rj.predict(tmp_path / "model", tmp_path / "nodes.csv")
    assert_allclose(found.probability_1, stored.probability_1, atol=1e-5)


def test_a_lost_process_ends_the_run_which_then_resumes(tmp_path, start):
    flags = table(tmp_path, 3)
    (code, output), (lost, _) = run_two(start, flags, DYING)
    assert lost == 9 and code != 0
    assert "Another process was lost" in output and "Traceback" not in output
    (code, output), (other, _) = run_two(start, flags)
    assert (code, other) == (0, 0), output
    assert "Resuming after epoch 30" in output
    assert (tmp_path / "model" / "report.html").is_file()


def test_processes_with_different_settings_are_refused(tmp_path, start):
    for code, output in run_two(start, table(tmp_path, 3), second_flags=["--seed", 1]):
        assert code == 2 and "The processes differ" in output, output


IN_BATCHES = """
from redress_jax.training import scope
from redress_jax.api.learners import batches
scope.MAX_FULL_BATCH, batches.TRAINED, batches.ANCHORS, batches.SEARCHED = 100, 21, 5, 33
methods.LIMITS = methods.EpochLimits(20, 20, 10)
original = loop.advance
def advance(problem, *rest):
    (share,) = problem.inputs.nodes[0].addressable_shards
    print("holds", len(share.data), "of", len(problem.inputs.nodes[0]), flush=True)
    return original(problem, *rest)
loop.advance = advance
"""


def test_two_processes_split_each_batch(tmp_path, start):
    edges, address = generate(nodes=200, edges=600).adjacency.nonzero(), free_address()
    pd.DataFrame({"source": edges[0], "target": edges[1]}).to_csv(tmp_path / "e.csv", index=False)
    flags = [*table(tmp_path, 3), "--edges", tmp_path / "e.csv", "--coordinator", address]
    flags = ["-c", COMMAND.format(IN_BATCHES), *flags, "--processes", 2, "--process-id"]
    for code, output in map(finish, [start(*flags, rank) for rank in (0, 1)]):
        assert code == 0 and "holds 100 of 200" in output, output
    stored = pd.read_csv(tmp_path / "records" / "predictions.csv")
    found = rj.predict(tmp_path / "model", tmp_path / "nodes.csv", tmp_path / "e.csv")
    assert_allclose(found.probability_1, stored.probability_1, atol=1e-5)


LISTENING = """
import contextlib, os, sys, jax, numpy as np
from jax.experimental import multihost_utils
from redress_jax.training import devices
devices.join(sys.argv[1], 2, int(sys.argv[2]))
multihost_utils.process_allgather(np.zeros(1))
own = {os.path.realpath(f"/proc/self/fd/{name}")[-30:] for name in os.listdir("/proc/self/fd")}
for table in ("tcp", "tcp6"):
    with contextlib.suppress(OSError):
        for row in map(str.split, open(f"/proc/self/net/{table}")):
            if row[3] == "0A" and any(f"[{row[9]}]" in name for name in own):
                print("listening on", row[1].split(":")[0][-8:])
multihost_utils.sync_global_devices("done")
"""


@pytest.mark.skipif(not Path("/proc/self/net/tcp").exists(), reason="It reads Linux's sockets")
def test_processes_listen_only_on_the_address_named(start):
    address = free_address()
    running = [start("-c", LISTENING, address, rank) for rank in (0, 1)]
    lines = "".join(finish(process)[1] for process in running).splitlines()
    assert {line for line in lines if "listening on" in line} == {"listening on 0100007F"}, lines
