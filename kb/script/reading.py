"""The lines of a script that read the user's file: by pandas alone where that gives just what METAL reads."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from kb.delivery.privacy import drop_rare_levels
from kb.reading.formats.whole import SAMPLES
from kb.reading.identity import shuffle_frame
from kb.recipes.calls import Call, Source, Written, build
from kb.recipes.pipelines import columns_by_kind
from kb.script.panels import write_mending
from kb.steps.trends import as_days
from kb.trials.protected import assign_groups
from kb.trials.rows import Rows
from kb.types.fairness import Grouping
from kb.types.reading import NO_ZONE, UTC, ColumnReading, Reading
from kb.types.request import DataRequest
from kb.types.table import Table

_READ_FILE = """def read(path):
    return {call}{filling}


table = read({location!r}).dropna(subset=TARGET)"""
_READ_SAMPLE = """def read(path):
    return pd.read_csv(path){filling}


sample = {call}
table = sample.data.assign(target={target})"""
_SHUFFLE = """
table = table.iloc[shuffle_frame(table[[*ATTRIBUTES, TARGET]])]  # METAL's order, on which its folds depend
X = table.drop(columns=TARGET)"""
_BY_METAL = """reader = {call}
read = reader.read
order = reader.order  # METAL's order, on which its folds depend
X = reader.attributes.iloc[order]"""
_CLASS_INDICES = """
y = pd.Index(CLASSES).get_indexer({target})
assert y.min() >= 0, "the file has a class that CLASSES lacks\""""


@dataclass(frozen=True)
class ScriptReading:
    """The `code` defines `read(path)`, and the training rows `X` and `y` in the order that METAL gives them.

    `relation` has the arguments of their `Relation`, and `weighting` is the call that weighs it, if any. `outcomes`
    is a template that turns class indices or numbers into what the file calls them.
    """

    code: str
    relation: dict[str, Any]
    weighting: str
    outcomes: str


@dataclass(frozen=True)
class _Columns:
    """The expressions for the target, for the column that splits the rows, and for the weights."""

    target: str
    split: str
    weights: str


def write_reading(request: DataRequest, table: Table, rows: Rows, source: Source) -> ScriptReading:
    """The reading of the whole `table`, of which a model gets the columns of `rows`."""
    goal = request.goal
    is_zoned_panel = bool(rows.cells) and _has_zone(table, goal.time)
    code, target = ("", pd.Series()) if is_zoned_panel else _write_pandas_reading(request, table, rows, source)
    outcomes = "{}"
    if code:
        columns = _Columns("table[TARGET]", f"table[{goal.split.column!r}]", f"table[{goal.weight!r}].to_numpy(float)")
    else:
        of_zone = {"local_days": True, "every": goal.every or None} if is_zoned_panel else {}
        call = _reader_call(request, table)
        code = _BY_METAL.format(call=source.of(Call(call.path, *call.args, **call.kwargs, **of_zone)))
        target = pd.Series(np.array(table.reading.labels)[table.labels] if table.class_counts else table.labels)
        columns = _Columns("reader.answers.iloc[order]", "reader.split_values[order]", "reader.row_weights[order]")
        outcomes = "{}" if table.reading.target.format.kind == "number" else "reader.as_outcomes({})"
    if table.class_counts:
        source.constants["CLASSES"] = target.iloc[np.unique(table.labels, return_index=True)[1]].tolist()
        code += _CLASS_INDICES.format(target=columns.target)
        outcomes = "pd.Index(CLASSES).to_numpy()[{}]"
    else:
        code += f"\ny = {columns.target}.to_numpy(float)"
    if rows.cells:
        if "kb.Reader" in source.paths:
            code = code.replace("read = reader.read\n", f"read = reader.read_only({list(rows.attributes)!r})\n", 1)
        mending, times = write_mending(rows, goal, source)
        return ScriptReading(code + mending, {"times": times}, "", outcomes)
    weighting = f".weighted_by({columns.weights})" if goal.weight else ""
    return ScriptReading(code, _relation_arguments(rows, columns.split), weighting, outcomes)


def _has_zone(table: Table, name: str | None) -> bool:
    """Whether this column has dates in a zone, whose days and hours pandas would count otherwise than METAL."""
    return any(each.name == name and each.format.zone not in (NO_ZONE, UTC) for each in table.reading.attributes)


def _relation_arguments(rows: Rows, split: str) -> dict[str, Any]:
    arguments: dict[str, Any] = {}
    groups = Call("kb.steps.splitting.number_groups", Written(split))
    if rows.relation.groups is not None:
        arguments["groups"] = groups
    if rows.relation.times is not None:
        arguments["times"] = Call("kb.steps.trends.as_days", Written(f"pd.Series({split})"))
    if rows.relation.delay:
        arguments["delay"] = rows.relation.delay
    if rows.relation.people is not None:
        key = rows.reading.person_key
        arguments["people"] = Written(f"pd.factorize(X[{key!r}])[0]") if key else groups
    if rows.groupings:
        arguments["protected"] = Call("numpy.column_stack", list(map(_grouping_call, rows.groupings)))
    return arguments


def _grouping_call(grouping: Grouping) -> Call:
    cuts = {"edges": list(grouping.edges)} if grouping.edges else {"levels": list(grouping.levels)}
    return Call("kb.steps.reweighting.number_protected_groups", Written(f"X[{grouping.column.name!r}]"), **cuts)


def _groups_alike(table: Table, rows: Rows, frame: pd.DataFrame) -> bool:
    """Whether the protected columns, as pandas has read them, give the same groups."""
    if not rows.groupings:
        return True
    if any(each.column.format.kind == "date" for each in rows.groupings):  # pandas would want it in new files too
        return False
    ours, theirs = (
        assign_groups(rows.groupings, [each[grouping.column.name] for grouping in rows.groupings])
        for each in (table.with_amounts().attributes, frame)
    )
    return np.array_equal(ours, theirs)


def _write_pandas_reading(request: DataRequest, table: Table, rows: Rows, source: Source) -> tuple[str, pd.Series]:
    """The code, and the target as pandas reads it in METAL's order. The code is empty if pandas reads otherwise."""
    origin = table.reading.origin
    for call in _pandas_calls(table, rows):
        frame = _read_if_identical(call, table, request)
        if frame is None or not _groups_alike(table, rows, frame):
            continue
        source.constants["TARGET"] = table.target
        source.constants["ATTRIBUTES"] = list(table.attributes)
        source.paths.add("kb.reading.identity.shuffle_frame")
        filling = _write_filling(table, rows, frame, source)
        if origin.format == "sample":
            target = "sample.target_names[sample.target]" if table.class_counts else "sample.target"
            code = _READ_SAMPLE.format(call=source.of(call), filling=filling, target=target)
        else:
            printed = source.of(Call(call.path, Written("path"), **call.kwargs), indent=4)
            code = _READ_FILE.format(call=printed, filling=filling, location=origin.location)
        return code + _SHUFFLE, frame[table.target]
    return "", pd.Series()


def _write_filling(table: Table, rows: Rows, frame: pd.DataFrame, source: Source) -> str:
    """The call that gives a missing value the column's typical one, where training had no missing value."""

    def typical(column: ColumnReading) -> object:
        if column.levels:  # as pandas spells it
            return frame[column.name][(table.attributes[column.name] == column.typical).to_numpy()][:1].tolist()[0]
        if column.format.kind == "date":
            return Written(f"pd.Timestamp({str(pd.Timestamp(column.typical, unit='D').round('us'))!r})")
        return column.typical

    reading = drop_rare_levels(rows.reading, rows.attributes, rows.relation.people)
    values = {column.name: typical(column) for column in reading.attributes if column.typical is not None}
    if not values:
        return ""
    source.constants["TYPICAL"] = values
    return ".fillna(TYPICAL)"


def _reader_call(request: DataRequest, table: Table) -> Call:
    settings = {
        "task": table.task,
        "ignore": list(request.ignore),
        "as_numeric": list(request.numeric),
        "as_symbolic": list(request.symbolic),
        "as_text": list(request.text),
        "group": request.goal.group,
        "time": request.goal.time,
        "weight": request.goal.weight,
        "exposure": request.goal.exposure,
        "protected": list(request.goal.protected or ()),
    } | asdict(request.options)
    given = {name: value for name, value in settings.items() if value not in (None, [], "")}
    return Call("kb.Reader", request.source, table.target, **given)


def _pandas_calls(table: Table, rows: Rows) -> Iterator[Call]:
    """The calls that may read the table, the plainest first."""
    origin = table.reading.origin
    if origin.format == "sample":
        yield Call(f"sklearn.datasets.{SAMPLES[origin.location].loader}", as_frame=True)
    if origin.format == "parquet":
        yield Call("pandas.read_parquet", origin.location)
    if origin.format not in ("delimited", "workbook"):
        return
    settings = {"dtype": _text_columns(table, rows)}
    if origin.format == "workbook":
        path = "pandas.read_excel"
        settings = {"sheet_name": origin.sheet, "engine": "calamine", **settings}
    else:
        path = "pandas.read_csv"
        settings = _csv_settings(table.reading) | settings
    given = {name: value for name, value in settings.items() if value}
    yield Call(path, origin.location, **given, na_values=["?"])
    yield Call(path, origin.location, **given, na_values=["", "?", "NA", "N/A", "NaN", "null"], keep_default_na=False)


def _text_columns(table: Table, rows: Rows) -> Any:
    """The `dtype` that reads levels as text, so that 1 stays 1 in a file where missing values would make it 1.0."""
    by_kind = columns_by_kind(rows.reading)
    kinds = [kind for kind, names in by_kind.items() if names and kind not in ("numbers", "dates")]
    if rows.cells:  # a forecaster names its columns one by one, so the script has no lists by kind
        kinds = []
    parts = [f"*{kind.upper()}" for kind in kinds]
    names = [name for kind in kinds for name in by_kind[kind]]
    for column in table.reading.attributes:
        if column.levels and column.name not in names:  # no model learns from it, but it sets the order of the rows
            parts.append(repr(column.name))
            names.append(column.name)
    if table.class_counts:
        parts.append("TARGET")
        names.append(table.target)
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


def _read_if_identical(call: Call, table: Table, request: DataRequest) -> pd.DataFrame | None:
    """The frame that the call reads, in METAL's order; None unless a model would learn just the same from it."""
    if table.counter and table.counter.parts:  # a date that METAL joins from several columns
        return None
    try:
        frame = build(call)
        if table.reading.origin.format == "sample":
            frame = frame.data.assign(target=frame.target_names[frame.target] if table.class_counts else frame.target)
        frame = frame.dropna(subset=table.target)
        order = shuffle_frame(frame[[*table.attributes, table.target]])
        if not np.array_equal(order, table.attributes.index):
            return None
        frame = frame.iloc[order]
        is_alike = (
            _is_same_target(table, frame[table.target])
            and all(_is_same_column(ours, frame[name]) for name, ours in table.with_amounts().attributes.items())
            and (not request.goal.split.column or _splits_alike(table, frame, request))
        )
    except (ValueError, KeyError, TypeError, ImportError):  # pandas cannot read it, or finds other columns
        return None
    return frame if is_alike else None


def _is_same_target(table: Table, theirs: pd.Series) -> bool:
    if table.class_counts:
        return np.array_equal(pd.factorize(table.labels)[0], pd.factorize(theirs)[0])
    return _is_same_column(pd.Series(table.labels), theirs)


def _is_same_column(ours: pd.Series, theirs: pd.Series) -> bool:
    if ours.dtype == "category":  # a model numbers the levels in their sorted order
        return np.array_equal(*(pd.factorize(each.astype(object), sort=True)[0] for each in (ours, theirs)))
    if ours.dtype.kind == "O":
        return np.array_equal(ours.fillna(""), theirs.fillna("").astype(str).str.strip())
    if theirs.dtype.kind not in ("M" if ours.dtype.kind == "M" else "iuf"):
        return False
    as_ours = theirs.to_numpy("datetime64[us]" if ours.dtype.kind == "M" else float)
    return np.array_equal(ours.to_numpy(), as_ours, equal_nan=True)


def _splits_alike(table: Table, frame: pd.DataFrame, request: DataRequest) -> bool:
    theirs = frame[request.goal.split.column]
    if request.goal.time:
        return theirs.dtype.kind in "iufM" and np.array_equal(np.asarray(table.split_values), as_days(theirs))
    return np.array_equal(pd.factorize(table.split_values)[0], pd.factorize(theirs)[0])
