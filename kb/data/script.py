"""Python source that reads a user's file as the loader did, without this package."""

import inspect
import textwrap
from collections.abc import Callable, Sequence

from kb.data import spelling
from kb.data.model import Column, Dataset
from kb.data.options import DataRequest
from kb.data.recipe import Reading, Step
from kb.data.script_sources import source_code
from solver.errors import MetalError

_TEXT = '''
def text(column):
    """Trimmed cells, with gaps as NaN."""
    cells = column.astype(object).map(str, na_action="ignore").astype(object).fillna("").str.strip(PADDING)
    return cells.mask(cells.str.lower().isin(MISSING))
'''
_HELPERS = {
    "numbers": '''
def numbers(column, decimal="."):
    """Whatever is not a finite number is a gap."""
    if not pd.api.types.is_numeric_dtype(column) or pd.api.types.is_bool_dtype(column):
        column = text(column).fillna("").str.replace(decimal, ".")
        column = column.where(pd.to_numeric(column, errors="coerce").notna())
    return column.astype(float).replace([np.inf, -np.inf], np.nan)
''',
    "amounts": '''
def amounts(column, decimal, units):
    """Numbers as people write them. A cell in another unit is a gap."""
    read = {cell: read_number(cell, decimal) for cell in text(column).dropna().unique()}
    return text(column).map({cell: found[0] for cell, found in read.items() if found and found[1] in units})
''',
    "days": '''
def days(column, *formats):
    """Days since 1970, by the first format that fits."""
    tries = [pd.to_datetime(text(column), format=form, errors="coerce", utc=True) for form in formats]
    result = pd.Series(np.nan, index=column.index)
    for stamps in tries or [pd.to_datetime(column, utc=True)]:
        result = result.fillna((stamps - pd.Timestamp("1970-01-01", tz="UTC")) / pd.Timedelta(days=1))
    return result
''',
    "codes": '''
def codes(cells):
    """Each level's place in the alphabet."""
    levels = sorted(cells.dropna().unique(), key=str.casefold)
    return cells.map({level: code for code, level in enumerate(levels)})
''',
}
_COPIED: dict[str, Callable[..., object]] = {
    "amounts": spelling.read_number,
    "fold": spelling.fold,
    "number_label": spelling.number_label,
}
_IMPORTS = {
    "amounts": ("import re", "import unicodedata", "from decimal import Decimal"),
    "fold": ("import unicodedata",),
}


def reading_code(request: DataRequest, dataset: Dataset) -> str:
    """Source that defines `X` and `y` for all rows with a target, in file order, and `ATTRIBUTES`, by name."""
    recipe = dataset.recipe
    if recipe is None or recipe.origin.format == "frame":
        raise MetalError(f"{request.source!r} is a frame, which a script cannot read. Save it as a file and use that.")
    writer = _Writer()
    source = source_code(recipe.origin)
    target = writer.target(recipe.target, dataset)
    attributes = [writer.attribute(*pair) for pair in zip(dataset.attributes, recipe.attributes, strict=True)]

    imports = {*source.imports, *(line for name in writer.used for line in _IMPORTS.get(name, ()))}
    libraries = ["import numpy as np", "import pandas as pd", *source.libraries]
    constants = f"MISSING = {list(spelling.MISSING_WORDS)!r}\nPADDING = {spelling.PADDING!r}"
    head = ["\n".join(sorted(imports, key=_import_order)), "\n".join(sorted(libraries, key=_import_order)), constants]
    functions = [_TEXT, *source.functions]
    functions += [inspect.getsource(function) for name, function in _COPIED.items() if name in writer.used]
    functions += [code for name, code in _HELPERS.items() if name in writer.used]
    body = (
        f"# Columns are numbered from 0, as they stand in the file.\n{source.statements.strip()}\n\n"
        f"target = {target}  # {dataset.target!r}\n"
        "table = table[target.notna()]\n"
        f"y = target.dropna().to_numpy(dtype={'str' if dataset.task == 'classification' else 'float'})\n\n"
        f"ATTRIBUTES = {{\n{textwrap.indent(''.join(attributes), '    ')}}}\n"
        "X = np.column_stack([column.to_numpy(dtype=float) for column in ATTRIBUTES.values()])\n"
    )
    return "\n\n\n".join(["\n\n".join(filter(None, head)), *(function.strip() for function in functions), body])


def _import_order(line: str) -> tuple[bool, str]:
    return line.startswith("from"), line


class _Writer:
    """Expressions for columns, and the names of the helpers that they call."""

    def __init__(self) -> None:
        self.used: set[str] = set()

    def attribute(self, column: Column, step: Step) -> str:
        if column.role == "numeric":
            values = self._values(step)
        elif column.n_levels == 1 and step.reading.kind != "text":
            values = f"{self._values(step)} * 0"
        else:
            values = self._call("codes", self._levels(step))
        return f"{column.name!r}: {values},\n"

    def target(self, step: Step, dataset: Dataset) -> str:
        if dataset.task == "regression":
            return self._values(step)
        labels = {spelling.fold(label): label for label in dataset.class_counts}
        respelled = {key: label for key, label in labels.items() if key != label}
        return self._levels(step) + (f".replace({respelled!r})" if step.reading.folded and respelled else "")

    def _levels(self, step: Step) -> str:
        if step.reading.kind == "number":
            self.used.add("number_label")
            return f'{self._values(step)}.map(number_label, na_action="ignore")'
        if step.reading.folded:
            self.used.add("fold")
            return f'text(table[{step.position}]).map(fold, na_action="ignore")'
        return f"text(table[{step.position}])"

    def _values(self, step: Step) -> str:
        column, reading = f"table[{step.position}]", step.reading
        if reading.kind == "duration":
            return f"({column} / pd.Timedelta(days=1))"
        name, arguments = _parser(reading)
        return self._call(name, column, *map(repr, arguments))

    def _call(self, name: str, *arguments: str) -> str:
        self.used.add(name)
        return f"{name}({', '.join(arguments)})"


def _parser(reading: Reading) -> tuple[str, Sequence[object]]:
    if reading.kind == "date":
        return "days", reading.date_formats
    if reading.units:
        return "amounts", (reading.decimal, list(reading.units))
    return "numbers", () if reading.decimal == "." else (reading.decimal,)
