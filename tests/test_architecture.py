"""Rules of docs/architecture.md that the import linter cannot see."""

import ast
import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest
import typer

import redress_jax as rj
from generated_people import PEOPLE, ROLES
from redress_jax.cli.main import app
from redress_jax.common.keywords import flag_of, spell, spelled_as_flags

SOURCES = {
    path: ast.parse(path.read_text("utf-8"))
    for path in Path(rj.__file__).parent.rglob("*.py")
    if "cli" not in path.parts[-3:]
}
HOSTS = {"--coordinator", "--processes", "--process-id", "--fail-on"}


@pytest.mark.parametrize("name", ["run", "train", "predict", "audit", "repair"])
def test_a_command_has_a_flag_for_each_keyword_and_no_other(name):
    verb = getattr(rj, "compare" if name == "run" else name)
    flags = {
        flag for each in typer.main.get_command(app).commands[name].params for flag in each.opts
    }
    keywords = set(inspect.signature(verb).parameters)
    keywords -= {"label"} if name == "run" else set()  # It goes with a GraphsTuple.
    assert flags - HOSTS == set(map(flag_of, keywords))


def test_only_the_command_speaks_of_flags():
    texts = [
        node.value
        for tree in SOURCES.values()
        for node in ast.walk(tree)
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
    ]
    assert len(texts) > 1000
    assert [text for text in texts if re.search(r"(?<![\w(-])--(?!help)[a-z]", text)] == []


def test_keywords_are_spelled_as_flags_only_under_the_command():
    text = "Pass `max_utility_drop` or `favourable='low'` to `train`."
    with spelled_as_flags({"max_utility_drop", "favourable"}):
        assert spell(text) == "Pass --max-utility-drop or --favourable low to `train`."
    assert spell(text) == text


def imported_by(program, *arguments):
    listing = "; import sys; print(*{name.partition('.')[0] for name in sys.modules})"
    command = [sys.executable, "-c", program + listing, *arguments]
    return set(subprocess.run(command, capture_output=True, text=True, check=True).stdout.split())


def test_the_core_imports_none_of_the_analyst_s_libraries():
    names = "propagate similarity_matrix backbone make_step steer fairness_loss plus_loss ndcg "
    names += "peer_gap cosine_oracle jaccard_oracle matrix_oracle custom_oracle"
    found = imported_by(f"import redress_jax as rj; [getattr(rj, n) for n in {names.split()}]")
    theirs = imported_by("import jax, flax.linen, optax, jraph, chex, scipy.sparse")
    assert found - theirs - set(sys.stdlib_module_names) == {"redress_jax"}


def test_a_benchmark_graph_loads_without_the_analyst_s_libraries():
    found = imported_by("import redress_jax as rj; rj.load_dataset('generated').graph")
    assert not found & {"pandas", "pyarrow", "sklearn"}


@pytest.mark.usefixtures("brief_training")
@pytest.mark.parametrize("backbone", ["boosting", "scorecard"])
def test_trees_and_a_scorecard_predict_without_jax_or_scikit_learn(tmp_path, backbone):
    PEOPLE.to_csv(tmp_path / "people.csv", index=False)
    rj.train(PEOPLE, **ROLES, backbone=backbone, max_utility_drop=5, out=tmp_path / "model")
    assert (tmp_path / "model" / "scorecard.csv").exists()
    files = ["--model", tmp_path / "model", "--nodes", tmp_path / "people.csv", "--explain"]
    program = "from redress_jax.cli.main import app; app(standalone_mode=False)"
    found = imported_by(program, "predict", *files, "--out", tmp_path / "out.csv")
    assert (tmp_path / "out.csv").exists() and not found & {"jax", "flax", "sklearn"}
