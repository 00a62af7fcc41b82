"""The templates of the HTML reports, in which all text is escaped."""

import re

from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from markupsafe import Markup

from metal_tui.output.sheet import Sheet
from metal_tui.output.text import visible
from metal_tui.report import plot

_BAD_BREAKS = re.compile(r"(?<=\d) (?=(?:ms|s|min|h|[kMG]?B)\b)| (?=→)|(?<=→) ")


def template(name: str, **block_types: type) -> Template:
    """The template of this name. It can test a block with `is sheet`, and by each name in `block_types`."""
    templates = Environment(
        loader=PackageLoader("metal_tui.report"),
        autoescape=True,
        finalize=lambda value: value if isinstance(value, Markup) else visible(value),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters["unbroken"] = _keep_together
    for test, block_type in {"sheet": Sheet, **block_types}.items():
        templates.tests[test] = lambda block, block_type=block_type: isinstance(block, block_type)
    return templates.get_template(name, globals={"plot": plot})


def _keep_together(text: str) -> Markup:
    """A cell whose lines break neither between a number and its unit, nor between a value and its effect."""
    return Markup("&nbsp;").join(_BAD_BREAKS.split(visible(text)))
