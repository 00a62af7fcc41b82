"""Advice from typed counts, for data that may not leave the client's house."""

from kb import service
from kb.model.advice import Advice
from metal_tui.screens.dialogs import FormDialog, Question, whole_number
from metal_tui.session import Session

_INTRO = "A few counts give rougher advice than the data itself. Leave the target out of the columns."
_QUESTIONS = (
    Question("rows", "Rows", hint="such as 25,000"),
    Question("numeric", "Number columns", hint="such as age or price"),
    Question("symbolic", "Category columns", hint="such as city or colour"),
    Question("classes", "Classes", hint="empty if the target is a number"),
    Question("name", "Name", hint="optional"),
)


def counts_dialog(session: Session) -> FormDialog[Advice]:
    def advise(answers: dict[str, str]) -> Advice:
        rows, numeric, symbolic, classes = (whole_number(answers[q.key], q.label) or 0 for q in _QUESTIONS[:4])
        return service.advise(
            session.knowledge_base, service.from_counts(rows, numeric, symbolic, classes, name=answers["name"] or None)
        )

    return FormDialog("Advice without a file", _INTRO, _QUESTIONS, advise, "Advise")
