"""Filling the templates of the HTML pages. They load nothing and run no script."""

import html
from datetime import date
from functools import cache
from typing import Any

import jinja2

from redress_jax.report.figures import people_count
from redress_jax.version import __version__


def render(template: str, **content: Any) -> str:
    today = date.today().isoformat()
    return _templates().get_template(template).render(version=__version__, today=today, **content)


def framed(page: str) -> str:
    """A page for a notebook: in a frame of its own, so that neither's styles touch the other."""
    style = "width:100%;height:720px;border:0"
    return f'<iframe title="Report" sandbox style="{style}" srcdoc="{html.escape(page)}"></iframe>'


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("redress_jax.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["people"] = people_count
    return environment
