"""A table of datasets to measure."""

from pathlib import Path

from kb.exchange.lines import read_lines
from kb.types.datasets import ManifestEntry
from kb.types.request import NO_OPTIONS, DataRequest
from kb.types.table import TASKS


def read_manifest(path: Path) -> list[ManifestEntry]:
    """Only `file` is required; it is relative to the manifest."""
    texts = ("name", "target", "task", "family", "source")
    listed = []
    for row in read_lines(path, NO_OPTIONS, keys=("file",), texts=texts, numbers=())[0]:
        file = row.texts["file"]
        if not file.startswith("sample:") and not (file := path.parent / file).is_file():
            raise row.refusal(f"there is no file {file}.")
        task = row.choice("task", TASKS, "") if "task" in row.texts else None
        request = DataRequest(str(file), row.texts.get("target"), task, row.texts.get("name"))
        listed.append(ManifestEntry(request, row.texts.get("family"), row.texts.get("source")))
    return listed
