import re
from pathlib import Path

ROOT = Path(__file__).parent.parent


def run_example(dataset):
    example = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.DOTALL)
    names = {}
    exec(example[1].replace('"generated"', repr(dataset)), names)
    return names


def test_the_example_makes_the_model_fairer_within_its_budget():
    names = run_example("generated")
    state, found = names["state"], names["measure"](names["state"].best_params)
    assert state.best_update > 0 and found["fairness"] == state.best_fairness
    assert found["utility"] >= state.reference_utility - 0.01


def test_links_between_docs_lead_somewhere():
    pages = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
    links = [
        (page, link)
        for page in pages
        for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8"))
    ]
    assert links
    assert [link for page, link in links if not (page.parent / link).exists()] == []
