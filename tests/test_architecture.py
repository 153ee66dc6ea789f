"""Rules of docs/architecture.md that the import linter cannot see."""

import ast
import inspect
import re
from collections import Counter
from pathlib import Path

import pytest
import typer

import redress_jax as rj
from redress_jax.cli.main import app
from redress_jax.keywords import flag_of, spell, spelled_as_flags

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
    assert flags - HOSTS == set(map(flag_of, inspect.signature(verb).parameters))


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


def test_no_name_of_a_class_or_function_means_two_things():
    names = Counter(
        node.name
        for tree in SOURCES.values()
        for node in tree.body
        if isinstance(node, ast.ClassDef | ast.FunctionDef) and not node.name.startswith("_")
    )
    assert len(names) > 200
    assert [name for name, count in names.items() if count > 1] == []
