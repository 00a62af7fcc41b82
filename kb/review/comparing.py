"""Compare two models on the rows of a table that neither has learned from."""

from kb.delivery.predictor import Predictor
from kb.review.panels import open_review
from kb.types.evaluation import Comparison
from kb.types.request import ReadOptions
from solver.errors import Note


def compare_models(
    model: Predictor, rival: Predictor, data: object, options: ReadOptions, name: str = "rival"
) -> tuple[Comparison | None, tuple[Note, ...]]:
    """The paired comparison, whose verdict is about `model`, and notes. It is None if no rows allow a fair one."""
    evaluation = open_review(model, data, options).evaluate((name, rival))
    return evaluation.against, evaluation.notes
