"""Programs written against release 0.1.0 keep working. Never record its file again."""

import json
import re
from pathlib import Path

import pytest

import observed

RELEASE = json.loads((Path(__file__).parent / "0.1.0.json").read_text())
# A default may train a better model. `plus` now makes peers' classes agree and calibrates, so its
# figures on classes are its own; those of the models before it still hold.
RETRAINED = {
    "run-node": "results.json/results/plus/(?!reference)",
    "train-two-classes": "summary.json/(?!before/utility)",
    "train-three-classes": "summary.json/(?!before/utility)",
}
NEW_DEFAULTS = {"train": ["backbone"]}


@pytest.mark.parametrize("name", RELEASE["signatures"])
def test_every_name_takes_its_arguments(name):
    then, now = RELEASE["signatures"][name], observed.signatures()[name]
    positional = [each for each in then if each[1] != "KEYWORD_ONLY"]
    assert now[: len(positional)] == positional
    changed = [each[0] for each in then if each not in now]
    assert set(changed) <= {each[0] for each in now} & set(NEW_DEFAULTS.get(name, []))
    assert [each for each in now if each not in then and "_empty" in each[2]] == []


@pytest.mark.parametrize("command", RELEASE["flags"])
def test_every_flag_remains_and_no_other_is_required(command):
    then, now = RELEASE["flags"][command], observed.flags()[command]
    assert then.keys() <= now.keys()
    assert [flag for flag, is_required in now.items() if is_required and not then.get(flag)] == []


def without_places(keys):
    """How long a list is depends on the data, and that of changed classes may be empty."""
    return {re.sub(r"/\d+\b", "/*", key) for key in keys if "/moves/" not in key}


@pytest.mark.parametrize("case", RELEASE["cases"])
def test_small_runs_store_the_same_keys_and_figures(case, tmp_path):
    then, now = RELEASE["cases"][case], observed.stored(case, tmp_path)
    assert without_places(then["keys"]) <= without_places([*now["keys"], *now["figures"]])
    assert then["figures"].keys() <= now["figures"].keys()
    kept = {k: v for k, v in then["figures"].items() if not re.match(RETRAINED.get(case, "$"), k)}
    assert kept and {key: now["figures"][key] for key in kept} == pytest.approx(kept, abs=0.003)
