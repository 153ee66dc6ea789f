"""A command replaces only what it wrote earlier, as a whole."""

import errno
import itertools
import os
import shutil
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from redress_jax.api.audit_result import AuditResult
from redress_jax.common.atomic import check_file_path, write_text
from redress_jax.common.folders import locked
from redress_jax.errors import InputError
from redress_jax.files.storage import model_folder
from redress_jax.files.storage.audit_folder import FILES, REPORT, SUMMARY
from redress_jax.files.storage.claims import check_writes, paths_among

REPORTS = [REPORT, SUMMARY]
SIGNS = 'Made by redress-jax "nodes_audited" closest_similarity peer_better_in,"prediction"'


def save_audit(folder, number):
    nodes = pd.DataFrame({"id": ["a"], "closest_similarity": [number]})
    cases = pd.DataFrame({"peer_better_in": [number]})
    fields = dict.fromkeys(AuditResult.__dataclass_fields__) | {"nodes": nodes, "cases": cases}
    fields["_inputs"] = ()
    fields |= {"summary": {"nodes_audited": number}, "html": f"{number} Made by redress-jax"}
    fields["people_html"] = fields["html"]
    AuditResult(**fields).save(folder)


def save_model(folder, number):
    def write_reports(staged):
        for name in REPORTS:
            (staged / name).write_text(f"{SIGNS} {number}")

    model_folder.write(
        folder, {"number": number, "backbone": "any"}, {"w": np.full(2, number)}, write_reports
    )


def shown(folder):
    """The files as a user sees them."""
    return {path.name: path.read_bytes() for path in folder.glob("[!.]*") if path.exists()}


def is_tidy(folder):
    return not any(path.name.startswith(".") or path.is_symlink() for path in folder.iterdir())


def before_each_step(patch, call):
    def watch(change):
        def watched(*arguments, **keywords):
            call()
            return change(*arguments, **keywords)

        return watched

    for name in ("replace", "unlink", "write_text", "write_bytes", "symlink_to", "hardlink_to"):
        patch.setattr(Path, name, watch(getattr(Path, name)))


@pytest.mark.parametrize("save", [save_audit, save_model])
@pytest.mark.parametrize("is_first", [True, False])
def test_a_kill_at_any_step_leaves_all_old_or_all_new(tmp_path, monkeypatch, save, is_first):
    folder, copies = tmp_path / "out", []
    folder.mkdir() if is_first else save(folder, 1)
    (folder / "notes.txt").write_text("mine")
    earlier = shown(folder)

    def copy():  # A kill runs no handler, so it leaves just what a copy sees now.
        copies.append(shutil.copytree(folder, tmp_path / str(len(copies)), symlinks=True))

    with monkeypatch.context() as patch:
        before_each_step(patch, copy)
        save(folder, 2)
    later = shown(folder)
    assert later["notes.txt"] == b"mine" and is_tidy(folder)
    states = [shown(left) for left in copies]
    assert earlier in states and later in states
    for left, state in zip(copies, states, strict=True):
        assert state in (earlier, later)
        with locked(left):
            pass
        assert shown(left) == state and is_tidy(left)


@pytest.mark.parametrize("save", [save_audit, save_model])
def test_a_full_disk_at_any_step_leaves_all_old_or_all_new(tmp_path, monkeypatch, save):
    save(tmp_path / "old", 1)
    save(tmp_path / "new", 2)
    for failing in itertools.count():
        folder = shutil.copytree(tmp_path / "old", tmp_path / str(failing))
        steps = itertools.count()

        def fail(steps=steps, failing=failing):
            if next(steps) == failing:
                raise OSError(errno.ENOSPC, "No space left on device")

        with monkeypatch.context() as patch:
            before_each_step(patch, fail)
            try:
                save(folder, 2)
                outcomes = ["new"]
            except InputError as error:
                assert "No space left" in str(error)
                outcomes = ["old", "new"]
        assert shown(folder) in [shown(tmp_path / outcome) for outcome in outcomes]
        if next(steps) <= failing:
            break
    assert failing > 10


def test_a_drive_without_links_is_written_too(tmp_path, monkeypatch):
    def refuse(*_):
        raise PermissionError

    save_model(tmp_path / "expected", 2)
    monkeypatch.setattr(Path, "symlink_to", refuse)
    for number in (1, 2):
        save_model(tmp_path / "model", number)
    assert shown(tmp_path / "model") == shown(tmp_path / "expected")


def test_saves_at_once_leave_one_whole_model(tmp_path):
    with ThreadPoolExecutor(4) as pool:
        for _ in range(4):
            list(pool.map(save_model, [tmp_path] * 4, range(4)))
            manifest, weights = model_folder.read(tmp_path)
            assert weights["w"].tolist() == [manifest["number"]] * 2
            reports = {(tmp_path / name).read_text() for name in REPORTS}
            assert reports == {f"{SIGNS} {manifest['number']}"}
            assert len(shown(tmp_path)) == len(REPORTS) + 2 and is_tidy(tmp_path)


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("beside_an_audit", [True, False])
def test_an_audit_refuses_the_users_own_file(tmp_path, name, beside_an_audit):
    if beside_an_audit:
        save_audit(tmp_path, 1)
    (tmp_path / name).write_text("id,age\n1,30\n")
    earlier = shown(tmp_path)
    for attempt in (
        lambda folder: check_writes([], audit=folder),
        lambda folder: save_audit(folder, 2),
    ):
        with pytest.raises(InputError, match=f"{name}, which no earlier audit wrote"):
            attempt(tmp_path)
    assert shown(tmp_path) == earlier


def test_an_audit_and_a_model_do_not_replace_each_other(tmp_path):
    save_model(tmp_path / "model", 1)
    save_audit(tmp_path / "audit", 1)
    with pytest.raises(InputError, match="holds a model"):
        save_audit(tmp_path / "model", 2)
    with pytest.raises(InputError, match="would be overwritten"):
        save_model(tmp_path / "audit", 2)


def test_an_audit_of_release_0_1_0_is_an_earlier_audit(tmp_path):
    folder = shutil.copytree(Path(__file__).parent / "stored_audit", tmp_path / "audit")
    save_audit(folder, 2)
    assert (folder / "report.html").read_text().startswith("2 ")


def test_an_input_is_known_under_any_name(tmp_path):
    (tmp_path / "in.csv").write_text("mine")
    (tmp_path / "link.csv").symlink_to("in.csv")
    with pytest.raises(InputError, match="overwrite the input"):
        check_writes(
            paths_among(*[None, "absent", tmp_path / "in.csv"]), file=tmp_path / "link.csv"
        )


def test_modes_and_links_are_kept(tmp_path):
    folder, elsewhere = tmp_path / "audit", tmp_path / "published.html"
    save_audit(folder, 1)
    (folder / "report.html").replace(elsewhere)
    (folder / "report.html").symlink_to(elsewhere)
    (tmp_path / "link").symlink_to(folder)
    for path in (elsewhere, folder / "nodes.csv"):
        path.chmod(0o600)
    save_audit(tmp_path / "link", 2)
    assert (tmp_path / "link").is_symlink() and (folder / "report.html").is_symlink()
    assert elsewhere.read_text().startswith("2 ")
    modes = [stat.S_IMODE(path.stat().st_mode) for path in (elsewhere, folder / "nodes.csv")]
    assert modes == [0o600, 0o600]


def test_a_pipe_is_written_to(tmp_path):
    os.mkfifo(pipe := tmp_path / "out.csv")
    with ThreadPoolExecutor(1) as pool:
        received = pool.submit(pipe.read_text)
        write_text(pipe, "scores")
        assert received.result() == "scores" and pipe.is_fifo()


def test_the_longest_name_is_written_and_a_longer_one_refused(tmp_path):
    write_text(tmp_path / ("x" * 255), "scores")
    assert shown(tmp_path) == {"x" * 255: b"scores"}
    for check in (
        check_file_path,
        lambda path: check_writes([], audit=path),
        lambda path: check_writes([], model=path),
    ):
        with pytest.raises(InputError, match="too long"):
            check(tmp_path / ("x" * 300))


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize("redirection", [">&-", ">/dev/full"])
def test_lost_standard_output_is_one_line(redirection):
    program = "from redress_jax.cli import console, main; main.script(lambda: console.say('x'), [])"
    command = ["sh", "-c", f'"$0" -c "$1" {redirection}', sys.executable, program]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 2
    (line,) = done.stderr.splitlines()
    assert line.startswith("Error: Cannot write to standard output")


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such permissions")
def test_a_new_private_file_is_for_its_owner_alone(tmp_path):
    umask = os.umask(0o022)
    try:
        write_text(tmp_path / "private.txt", "x", is_private=True)
        write_text(tmp_path / "public.txt", "x")
    finally:
        os.umask(umask)
    assert stat.S_IMODE((tmp_path / "private.txt").stat().st_mode) == 0o600
    assert stat.S_IMODE((tmp_path / "public.txt").stat().st_mode) == 0o644
