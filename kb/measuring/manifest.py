"""A table of datasets to measure."""

from dataclasses import dataclass, replace
from pathlib import Path

from kb.data.model import TASKS
from kb.data.options import NO_OPTIONS, DataRequest
from kb.exchange.sheets import read_rows
from kb.subject import Subject


@dataclass(frozen=True)
class ManifestRow:
    request: DataRequest
    family: str | None = None
    source: str | None = None

    def credited(self, subject: Subject) -> Subject:
        return replace(subject, record=replace(subject.record, family=self.family, source=self.source))


def read_manifest(path: Path) -> list[ManifestRow]:
    """Only `file` is required; it is relative to the manifest."""
    texts = ("name", "target", "task", "family", "source")
    listed = []
    for row in read_rows(path, NO_OPTIONS, keys=("file",), texts=texts, numbers=())[0]:
        file = row.texts["file"]
        if not file.startswith("sample:") and not (file := path.parent / file).is_file():
            raise row.refusal(f"there is no file {file}.")
        task = row.choice("task", TASKS, "") if "task" in row.texts else None
        request = DataRequest(str(file), row.texts.get("target"), task, row.texts.get("name"))
        listed.append(ManifestRow(request, row.texts.get("family"), row.texts.get("source")))
    return listed
