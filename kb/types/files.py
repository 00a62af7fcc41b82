"""The kinds of file that METAL writes, and the endings that stand for them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

FileKind = Literal[
    "text", "csv", "json", "markdown", "html", "python", "workbook", "model", "onnx", "database", "arrays", "foreign"
]

_ENDINGS: dict[FileKind, tuple[str, ...]] = {
    "csv": (".csv",),
    "json": (".json",),
    "markdown": (".md", ".markdown"),
    "html": (".html", ".htm"),
    "python": (".py",),
    "workbook": (".xlsx",),
    "model": (".metal",),
    "onnx": (".onnx",),
    "database": (".db", ".sqlite", ".sqlite3"),
    "arrays": (".npz",),
    "foreign": (
        ".xls",
        ".ods",
        ".tsv",
        ".parquet",
        ".feather",
        ".dta",
        ".arff",
        ".jsonl",
        ".gz",
        ".pdf",
        ".docx",
    ),
}


def kind_by_ending(path: str | Path) -> FileKind | None:
    """The kind that the name promises; None if it promises none, as with .txt."""
    return next((kind for kind, endings in _ENDINGS.items() if Path(path).suffix.lower() in endings), None)


def usual_ending(kind: FileKind) -> str:
    return _ENDINGS.get(kind, (".txt",))[0]


def kind_among(kinds: Sequence[FileKind], path: str | Path) -> FileKind:
    """The one of these kinds that the name promises, or else the first."""
    promised = kind_by_ending(path)
    return promised if promised is not None and promised in kinds else kinds[0]
