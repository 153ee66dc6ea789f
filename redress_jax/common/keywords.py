"""Messages for their reader. They name options as keywords, which the command shows as flags."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_FLAGS: ContextVar[Collection[str]] = ContextVar("flags", default=())


def flag_of(keyword: str) -> str:
    return "--" + keyword.replace("_", "-")


@contextmanager
def spelled_as_flags(keywords: Collection[str]) -> Iterator[None]:
    token = _FLAGS.set(keywords)
    try:
        yield
    finally:
        _FLAGS.reset(token)


def spell(text: str) -> str:
    """`text` for its reader: under the command, a keyword and its value become a flag's."""

    def as_flag(found: re.Match[str]) -> str:
        keyword, value = found.groups()
        if keyword not in _FLAGS.get():
            return found[0]
        if value == "False":
            return flag_of(f"no_{keyword}")
        if value in (None, "", "True"):
            return flag_of(keyword)
        return f"{flag_of(keyword)} {value}"

    return re.sub(r"`([a-z_]+)(?:='?([^`]*?)'?)?`", as_flag, text)


def printable(text: str) -> str:
    """With any control character of a user's text spelled out, so that no terminal obeys it."""
    return "".join(
        each if each.isprintable() or each == "\n" else repr(each)[1:-1] for each in text
    )
