"""The lines of a script that read the user's file: by pandas alone where that gives what METAL reads."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pandas as pd

from kb.reading.formats.whole import SAMPLES
from kb.recipes.calls import Call, Source, Written, build
from kb.recipes.pipelines import columns_by_kind
from kb.steps.trends import as_days
from kb.types.reading import Reading
from kb.types.request import NO_GOAL, DataRequest
from kb.types.table import Table
from solver.names import find_name

_BY_PANDAS = """def read(path):
    return {call}


table = read({location!r}).dropna(subset=TARGET)
X, answers = table.drop(columns=TARGET), table[TARGET]"""
_BY_METAL = """reader = {call}
read, X, answers = reader.read, reader.attributes, reader.answers"""
_SAMPLE = """read, sample = pd.read_csv, {call}
X, answers = sample.data, {answers}"""


def reading_code(request: DataRequest, table: Table, source: Source) -> str:
    """It defines `read(path)`, `X` and `answers` and, where the goal has such columns, `split` and `row_weights`."""
    table = table.with_amounts()
    weight = request.goal.weight
    origin = table.reading.origin
    typed = request.goal.group or request.goal.time
    split = typed and find_name(typed, [column.name for column in table.columns], "column")
    sample = SAMPLES[origin.location] if origin.format == "sample" else None
    if (
        sample
        and not (split or weight)
        and replace(request, goal=NO_GOAL) == DataRequest(request.source, "target", sample.task, request.name)
    ):
        loading = source.of(Call(f"sklearn.datasets.{sample.loader}", as_frame=True))
        names = "sample.target_names[sample.target]" if table.class_counts else "sample.target"
        return _SAMPLE.format(call=loading, answers=names)
    for call in _pandas_calls(table, request.goal.group):
        if _reads_alike(call, table, split, request.goal.group):
            printed = source.of(Call(call.path, Written("path"), **call.kwargs), indent=4)
            source.constants["TARGET"] = table.target
            code = _BY_PANDAS.format(call=printed, location=origin.location)
            code += f"\nsplit = table[{split!r}]" if split else ""
            return code + (f"\nrow_weights = table[{weight!r}].to_numpy(float)" if weight else "")
    settings = {
        "task": table.task,
        "ignore": list(request.ignore),
        "as_numeric": list(request.numeric),
        "as_symbolic": list(request.symbolic),
        "as_text": list(request.text),
        "group": request.goal.group,
        "time": request.goal.time,
        "weight": weight,
        "exposure": request.goal.exposure,
    } | asdict(request.options)
    given = {name: value for name, value in settings.items() if value not in (None, [])}
    code = _BY_METAL.format(call=source.of(Call("kb.Reader", request.source, table.target, **given)))
    code += "\nsplit = reader.split_values" if split else ""
    return code + ("\nrow_weights = reader.row_weights" if weight else "")


def _pandas_calls(table: Table, group: str | None) -> Iterator[Call]:
    """The plainest first."""
    origin = table.reading.origin
    if origin.format == "parquet":
        yield Call("pandas.read_parquet", origin.location)
    if origin.format not in ("delimited", "workbook"):
        return
    settings = {"dtype": _text_columns(table, group)}
    if origin.format == "workbook":
        path = "pandas.read_excel"
        settings = {"sheet_name": origin.sheet, "engine": "calamine", **settings}
    else:
        path = "pandas.read_csv"
        settings = _csv_settings(table.reading) | settings
    given = {name: value for name, value in settings.items() if value}
    yield Call(path, origin.location, **given, na_values=["?"])
    yield Call(path, origin.location, **given, na_values=["", "?", "NA", "N/A", "NaN", "null"], keep_default_na=False)


def _text_columns(table: Table, group: str | None) -> Any:
    """Levels are read as text, so that 1 stays 1 in a file where gaps would make it 1.0."""
    unused = {group, *table.reading.person_columns}
    learned = tuple(each for each in table.reading.attributes if each.name not in unused)
    reading = replace(table.reading, attributes=learned)
    kinds = {
        kind: names for kind, names in columns_by_kind(reading).items() if names and kind not in ("numbers", "dates")
    }
    parts = [f"*{kind.upper()}" for kind in kinds]
    names = [name for names in kinds.values() for name in names]
    if table.class_counts:
        parts = [*parts, "TARGET"]
        names = [*names, table.target]
    return names and Written(f"dict.fromkeys([{', '.join(parts)}], object)", dict.fromkeys(names, object))


def _csv_settings(reading: Reading) -> dict[str, Any]:
    origin = reading.origin
    columns = [*reading.attributes, reading.target]
    dates = [column for column in reading.attributes if column.format.kind == "date" and not column.levels]
    return {
        "sep": None if origin.separator == "," else origin.separator,
        "encoding": None if origin.encoding.replace("_", "-").startswith("utf-8") else origin.encoding,
        "decimal": "," if any(column.format.decimal == "," for column in columns) else None,
        "parse_dates": [column.name for column in dates],
        "date_format": {column.name: form for column in dates for form in column.format.date_formats[:1]},
    }


def _reads_alike(call: Call, table: Table, split: str | None, group: str | None) -> bool:
    try:
        frame = build(call).dropna(subset=table.target)
        if len(frame) != table.n_examples:
            return False
        frame = frame.iloc[table.attributes.index]
        answers = pd.Series(pd.Categorical(table.labels) if table.class_counts else table.labels)
        unused = {group, *table.reading.person_columns}
        pairs = [
            (answers, frame[table.target]),
            *((column, frame[name]) for name, column in table.attributes.items() if name not in unused),
        ]
        return all(_is_same_column(*pair) for pair in pairs) and (
            not split or _splits_alike(table.split_values, frame[split], in_order=not group)
        )
    except (ValueError, KeyError, TypeError, ImportError):  # pandas cannot read it, or finds other columns
        return False


def _is_same_column(ours: pd.Series, theirs: pd.Series) -> bool:
    if ours.dtype == "category":
        return np.array_equal(pd.factorize(ours)[0], pd.factorize(theirs)[0])
    if ours.dtype.kind == "O":
        return np.array_equal(ours.fillna(""), theirs.fillna("").astype(str).str.strip())
    if theirs.dtype.kind not in ("M" if ours.dtype.kind == "M" else "iuf"):
        return False
    if ours.dtype.kind == "M":
        return np.array_equal(ours.to_numpy(), theirs.to_numpy("datetime64[us]"), equal_nan=True)
    return np.allclose(ours.to_numpy(), theirs.to_numpy(float), rtol=1e-9, atol=0, equal_nan=True)


def _splits_alike(ours: np.ndarray | None, theirs: pd.Series, in_order: bool) -> bool:
    if in_order:
        return theirs.dtype.kind in "iufM" and np.array_equal(np.asarray(ours), as_days(theirs))
    return np.array_equal(pd.factorize(ours)[0], pd.factorize(theirs)[0])
