"""A table of datasets to measure."""

from pathlib import Path

from kb.exchange.lines import read_lines
from kb.types.characteristics import RELATIONS
from kb.types.datasets import ManifestEntry
from kb.types.request import NO_OPTIONS, DataRequest, Goal
from kb.types.table import TASKS


def read_manifest(path: Path) -> list[ManifestEntry]:
    """Only `file` is required; it is relative to the manifest. Rows are independent unless `kind` says otherwise."""
    texts = ("name", "target", "task", "family", "source", "kind", "column")
    listed = []
    for row in read_lines(path, NO_OPTIONS, keys=("file",), texts=texts, numbers=())[0]:
        file = row.texts["file"]
        if not file.startswith("sample:") and not (file := path.parent / file).is_file():
            raise row.refusal(f"there is no file {file}.")
        task = row.choice("task", TASKS, "") if "task" in row.texts else None
        goal = Goal(group="")
        if "kind" in row.texts or "column" in row.texts:
            if "column" not in row.texts:
                raise row.refusal("a kind of relation needs its column.")
            is_in_time = row.choice("kind", tuple(RELATIONS), "") == "time"
            goal = Goal(time=row.texts["column"]) if is_in_time else Goal(group=row.texts["column"])
        request = DataRequest(str(file), row.texts.get("target"), task, row.texts.get("name"), goal=goal)
        listed.append(ManifestEntry(request, row.texts.get("family"), row.texts.get("source")))
    return listed
