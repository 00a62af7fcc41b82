"""Overrule the reader's guesses."""

import re
from dataclasses import replace

from kb.data.options import DataRequest, ReadOptions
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
_KEYS_FOR_FLAGS = {
    "--as-numeric": "the role “numbers” (c)",
    "--as-symbolic": "the role “categories” (c)",
    "--ignore": "the role “ignored” (c)",
    "--task": "key a",
    "--target": "key t",
    "--name": "name (o)",
    **{f"--{key.replace('_', '-')}": f"the {label.lower()} (o)" for key, (label, _) in _OPTIONS.items()},
}


def with_keys_for_flags(message: str) -> str:
    """The reader's remedies name command-line flags; here they are keys."""

    def key_for(found: re.Match[str]) -> str:
        words = _KEYS_FOR_FLAGS.get(found["flag"])
        if words is None:
            return found.group()
        return f". {words[0].upper()}{words[1:]}" if found["stop"] else words

    message = message.replace("another --target", "another target (t)").replace("give --task", "press --task")
    message = message.replace("Give --task", "Press --task")
    return re.sub(r"(?P<stop>\. )?(?P<flag>--[a-z]+(-[a-z]+)*)( classification| regression)?", key_for, message)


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
