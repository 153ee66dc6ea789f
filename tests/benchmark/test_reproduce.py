import json
from pathlib import Path

import pytest

from graphs import plan, records
from graphs.runner import Runner
from graphs.summary import Summary
from page.results_page import SWEEPS, render
from redress_jax.benchmark import datasets
from redress_jax.benchmark.options import RunOptions
from redress_jax.benchmark.paper import Cell
from redress_jax.cli.main import script
from redress_jax.errors import InputError
from reproduce import reproduce

ROOT = Path(__file__).parents[2]
SETTINGS = RunOptions(Cell("node", "generated", "sgc", "cosine"))


def launch(*arguments):
    with pytest.raises(SystemExit) as ended:
        script(reproduce, list(map(str, arguments)))
    return ended.value.code


@pytest.fixture
def jobs_run(monkeypatch):
    """Swaps the tables for two quick runs, and lists the jobs that start."""
    monkeypatch.setitem(
        plan.STUDIES, "tables", lambda: [(SETTINGS, "vanilla"), (SETTINGS, "redress")]
    )
    started, original = [], Runner.run

    def run(self, job):
        started.append((job.method, job.seed))
        if len(started) == 3:
            raise KeyboardInterrupt
        return original(self, job)

    monkeypatch.setattr(Runner, "run", run)
    return started


def test_an_interrupted_study_resumes_and_a_stale_record_is_redone(tmp_path, jobs_run):
    command = ("--study", "tables", "--seed", "0,1", "--out", tmp_path)
    assert launch(*command) == 130
    assert launch(*command) == 0
    assert jobs_run[3:] == [("vanilla", 1), ("redress", 1)]

    path = tmp_path / "tables" / f"{SETTINGS.cell}.json"
    stored = json.loads(path.read_text())
    stored["records"][0]["key"] = "of another version"
    path.write_text(json.dumps(stored))
    assert launch(*command) == 0
    assert jobs_run[5:] == [("vanilla", 0)]
    assert len(Summary(tmp_path).find(SETTINGS, "vanilla").records) == 2


def test_a_missing_dataset_is_marked_as_not_run(tmp_path, monkeypatch, capsys):
    def refuse(remote, data_dir):
        raise InputError("No network.")

    monkeypatch.setattr(datasets, "fetch", refuse)
    assert launch("--dataset", "acm", "--out", tmp_path) == 2
    assert capsys.readouterr().err.count("Not run: acm") == 1
    assert "Not run." in (tmp_path / "results.md").read_text("utf-8")


def test_flags_that_match_nothing_and_unreadable_records(tmp_path, capsys):
    assert launch("--study", "k", "--method", "pfr", "--out", tmp_path) == 2
    assert "No study" in capsys.readouterr().err
    (tmp_path / "new.json").write_text('{"format_version": 2, "records": []}')
    with pytest.raises(InputError, match="format version 2"):
        records.read_records(tmp_path / "new.json")


def test_the_results_page_is_what_the_committed_records_give():
    page = render(Summary(ROOT / "experiments" / "results"), list(SWEEPS))
    assert page == (ROOT / "docs" / "results.md").read_text("utf-8")
