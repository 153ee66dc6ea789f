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
        def plain(text: str) -> str:
            return re.sub(r"([\\`*_\[\]<>|&])", r"\\\1", text)

        headings, *rows = ([plain(cell) for cell in row] for row in (self.headings, *self.rows))
        lines = [headings, ["---", *["---:"] * (len(headings) - 1)], *rows]
        table = "\n".join(f"| {' | '.join(line)} |" for line in lines)
        return "\n\n".join([plain(self.title), table, *map(plain, self.notes)]) + "\n"

    def latex(self) -> str:
        """It needs the booktabs package."""
        escapes = str.maketrans(_LATEX)
        headings, *rows = (
            " & ".join(cell.translate(escapes) for cell in row) + r" \\"
            for row in (self.headings, *self.rows)
        )
        caption = " ".join([f"{self.title}.", *self.notes]).translate(escapes)
        columns = "l" + "r" * (len(self.headings) - 1)
        opening = [r"\begin{table}", r"\centering", rf"\caption{{{caption}}}"]
        body = [rf"\begin{{tabular}}{{{columns}}}", r"\toprule", headings, r"\midrule", *rows]
        return "\n".join([*opening, *body, r"\bottomrule", r"\end{tabular}", "\\end{table}\n"])
