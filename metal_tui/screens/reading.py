"""Overrule the reader's guesses."""

from dataclasses import replace

from kb.model.request import DataRequest, ReadOptions
from metal_tui.screens.dialogs import FormDialog, Question, whole_number

ROLE_WORDS = {"numeric": "numbers", "symbolic": "categories", "ignored": "ignored", "target": "TARGET"}
ROLE_CHOICES = {
    "numbers": "Amounts, where more and less mean something",
    "categories": "Labels or codes, in no order",
    "ignored": "Leave this column out",
    "guess": "Let METAL decide",
}

_OPTIONS = {
    "sheet": ("Sheet", "of a workbook"),
    "separator": ("Separator", "such as ; or tab"),
    "encoding": ("Encoding", "such as utf-8 or cp1252"),
    "header_row": ("Header row", "from 1; 0 if there is none"),
    "decimal": ("Decimal mark", ". or ,"),
    "date_order": ("Date order", "dmy or mdy"),
}
REMEDY_KEYS = {
    **dict.fromkeys(("as_numeric", "as_symbolic", "ignore"), "key c"),
    **dict.fromkeys(("name", *_OPTIONS), "key o"),
    "task": "key a",
    "target": "key t",
}


def with_role(request: DataRequest, column: str, choice: str) -> DataRequest:
    def listed(names: tuple[str, ...], role: str) -> tuple[str, ...]:
        return (*(name for name in names if name != column), *([column] if choice == role else []))

    return replace(
        request,
        ignore=listed(request.ignore, "ignored"),
        numeric=listed(request.numeric, "numbers"),
        symbolic=listed(request.symbolic, "categories"),
    )


def options_dialog(request: DataRequest) -> FormDialog[DataRequest]:
    given = {key: "" if value is None else str(value) for key, value in vars(request.options).items()}
    questions = [
        Question("target", "Target column", request.target or "", "the last one"),
        Question("name", "Name", request.name or "", "that of the file"),
        *(Question(key, label, given[key], hint) for key, (label, hint) in _OPTIONS.items()),
    ]

    def changed(answers: dict[str, str]) -> DataRequest:
        texts = {key: answers[key] or None for key in _OPTIONS if key != "header_row"}
        options = ReadOptions(header_row=whole_number(answers["header_row"], "Header row"), **texts)
        return replace(request, target=answers["target"] or None, name=answers["name"] or None, options=options)

    return FormDialog("How to read the file", "An empty field is left to METAL.", questions, changed, "Read")
