"""The questions on how to read a file, for a dialog."""

from kb.types.request import ReadOptions
from metal_tui.screens.dialogs import Question, whole_number

_OPTIONS = {
    "sheet": ("Sheet", "of a workbook"),
    "table": ("Table", "of a SQLite file"),
    "separator": ("Separator", "such as ; or tab"),
    "encoding": ("Encoding", "such as utf-8 or cp1252"),
    "header_row": ("Header row", "from 1; 0 if there is none"),
    "decimal": ("Decimal mark", ". or ,"),
    "date_order": ("Date order", "dmy or mdy"),
}
OPTION_KEYS = dict.fromkeys(_OPTIONS, "key o")


def option_questions(options: ReadOptions) -> list[Question]:
    """A question for each read option, filled in with its present value."""
    given = {key: "" if value is None else str(value) for key, value in vars(options).items()}
    return [Question(key, label, given[key], hint) for key, (label, hint) in _OPTIONS.items()]


def answered_options(header_row: str, **typed: str) -> ReadOptions:
    """The read options from the dialog's answers. An empty answer leaves its option to the reader."""
    texts = {key: text or None for key, text in typed.items()}
    return ReadOptions(header_row=whole_number(header_row, "Header row"), **texts)
