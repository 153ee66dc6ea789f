"""A table of texts, as Markdown or LaTeX. Users' names in it stay text."""

import re
from typing import NamedTuple

_LATEX = {
    **{char: f"\\{char}" for char in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "±": r"$\pm$",
}


class TextTable(NamedTuple):
    """The first column holds names, and the others figures."""

    title: str
    headings: list[str]
    rows: list[list[str]]
    notes: list[str]

    def markdown(self) -> str:
        alignments = ["---"] + ["---:"] * (len(self.headings) - 1)
        lines = [_markdown_row(row) for row in (self.headings, alignments, *self.rows)]
        paragraphs = [
            _markdown_text(self.title),
            "\n".join(lines),
            *map(_markdown_text, self.notes),
        ]
        return "\n\n".join(paragraphs) + "\n"

    def latex(self) -> str:
        """It needs the booktabs package."""
        caption = " ".join([f"{self.title}.", *self.notes])
        alignments = "l" + "r" * (len(self.headings) - 1)
        lines = [
            r"\begin{table}",
            r"\centering",
            rf"\caption{{{_latex_text(caption)}}}",
            rf"\begin{{tabular}}{{{alignments}}}",
            r"\toprule",
            _latex_row(self.headings),
            r"\midrule",
            *map(_latex_row, self.rows),
            r"\bottomrule",
            r"\end{tabular}",
            r"\end{table}",
        ]
        return "\n".join(lines) + "\n"


def _markdown_text(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&])", r"\\\1", text)


def _markdown_row(cells: list[str]) -> str:
    inner = " | ".join(map(_markdown_text, cells))
    return f"| {inner} |"


def _latex_text(text: str) -> str:
    return text.translate(str.maketrans(_LATEX))


def _latex_row(cells: list[str]) -> str:
    return " & ".join(map(_latex_text, cells)) + r" \\"
