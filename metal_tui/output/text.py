"""Users' text, made harmless for each place where it is shown."""

import re

from solver.errors import worded

# Control characters, bidirectional overrides, line separators and lone surrogates
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_MARKDOWN = re.compile(r"[\\`*\[\]<>|#!~&$]|(?<![^\W_])_|_(?![^\W_])")


def visible(text: object) -> str:
    """On one line, with what a terminal would act on spelled out, such as \\x1b.

    A note that no face has worded yet names no way to its remedy.
    """
    if type(text) is str and text.isprintable():  # as nearly every cell of a long table is
        return text
    return _UNPRINTABLE.sub(lambda found: ascii(found.group())[1:-1], _unspelled(text))


def visible_lines(text: object) -> str:
    return "\n".join(map(visible, _unspelled(text).split("\n")))


def as_markdown(text: object) -> str:
    return _MARKDOWN.sub(lambda found: "\\" + found.group(), visible(text))


def _unspelled(text: object) -> str:
    return worded(text, lambda remedy: "")


def capitalised(text: str) -> str:
    """Unlike `str.capitalize`, it leaves RMSE as it is."""
    return text[:1].upper() + text[1:]


def uncapitalised(text: str) -> str:
    return text[:1].lower() + text[1:]
