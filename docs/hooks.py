"""MkDocs hooks. They let the pages stay plain Markdown that also reads well in the repository."""

import inspect
from pathlib import Path

import griffe
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

import redress_jax as rj

ROOT = Path(__file__).parent.parent
PUBLISHED = (
    "README.md",
    "CHANGELOG.md",
    "LICENSE",
    "docs/*.md",
    "docs/images/*",
    "examples/*.py",
    "examples/*.ipynb",
    "experiments/results/benchmark/*.png",
)


class AssignedDocstrings(griffe.Extension):
    """The estimators compute their `__doc__`, so it cannot be read from the source."""

    def on_class(self, *, cls: griffe.Class, **_: object) -> None:
        if cls.docstring is None and cls.name in rj.__all__:
            text = inspect.getdoc(getattr(rj, cls.name))
            cls.docstring = griffe.Docstring(text, parent=cls, parser="google")


def on_files(files: Files, config: MkDocsConfig) -> Files:
    """Lay the site out like the repository, so that links which leave docs/ work in both."""
    of_theme = [file for file in files if file.src_dir != config.docs_dir]
    paths = [path.relative_to(ROOT) for pattern in PUBLISHED for path in ROOT.glob(pattern)]
    own = [File(str(path), str(ROOT), config.site_dir, config.use_directory_urls) for path in paths]
    return Files(of_theme + own)


def on_page_markdown(markdown: str, page: Page, **_: object) -> str:
    """Add the docstring of each public name to the reference."""
    if page.file.name != "reference":
        return markdown
    names = sorted(set(rj.__all__) - {"__version__"}, key=str.lower)
    return markdown + "".join(f"\n::: {getattr(rj, name).__module__}.{name}\n" for name in names)
