"""A table of datasets to measure."""

from dataclasses import replace
from pathlib import Path

from kb.exchange.lines import ImportLine, read_lines
from kb.types.characteristics import RELATIONS
from kb.types.datasets import ManifestEntry
from kb.types.request import NO_OPTIONS, DataRequest, Goal
from kb.types.table import TASKS

_TEXTS = ("file", "name", "target", "task", "family", "source", "kind", "column")
_TEXTS_OF_A_PANEL = ("time_column", "id_columns", "known_ahead")
_NAME_SEPARATOR = ";"


def read_manifest(path: Path) -> list[ManifestEntry]:
    """An entry for each row. Its `file` is relative to the manifest; without one, the file is `name`.parquet.

    A row with a `time_column` is a panel. The rows of any other dataset are independent unless `kind` says otherwise.
    """
    listed = []
    for row in read_lines(path, NO_OPTIONS, keys=(), texts=(*_TEXTS, *_TEXTS_OF_A_PANEL), numbers=("horizon",))[0]:
        task = row.choice("task", TASKS, "") if "task" in row.texts else None
        request = DataRequest(_find_file(row, path.parent), row.texts.get("target"), task, row.texts.get("name"))
        entry = ManifestEntry(request, row.texts.get("family"), row.texts.get("source"))
        if "time_column" in row.texts:
            listed.append(_as_panel(entry, row))
        else:
            listed.append(replace(entry, request=replace(request, goal=_read_relation(row))))
    return listed


def _find_file(row: ImportLine, folder: Path) -> str:
    if not ("file" in row.texts or "name" in row.texts):
        raise row.refusal("the file is missing.", "Name it in a column called file, or delete the row")
    file = row.texts.get("file") or f"{row.texts['name']}.parquet"
    if file.startswith("sample:"):
        return file
    if not (folder / file).is_file():
        raise row.refusal(f"there is no file {folder / file}.", "Name it in a column called file")
    return str(folder / file)


def _read_relation(row: ImportLine) -> Goal:
    if not ("kind" in row.texts or "column" in row.texts):
        return Goal(group="")
    if "column" not in row.texts:
        raise row.refusal("a kind of relation needs its column.")
    is_in_time = row.choice("kind", tuple(RELATIONS), "") == "time"
    return Goal(time=row.texts["column"]) if is_in_time else Goal(group=row.texts["column"])


def _as_panel(entry: ManifestEntry, row: ImportLine) -> ManifestEntry:
    """The entry with the row's series and horizon. Forecasters get no column that `known_ahead` does not name."""
    horizon = row.numbers.get("horizon", 0.0)
    if horizon < 1 or horizon % 1:
        raise row.refusal("a panel needs a horizon, as a whole number of periods.")
    series = _split_names(row, "id_columns")
    goal = Goal(time=row.texts["time_column"], series=series or None, known_ahead=_split_names(row, "known_ahead"))
    request = replace(entry.request, task="regression", symbolic=series, goal=goal)
    return replace(entry, request=request, horizon_periods=int(horizon))


def _split_names(row: ImportLine, column: str) -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, row.texts.get(column, "").split(_NAME_SEPARATOR))))
