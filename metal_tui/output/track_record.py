"""How past advice turned out, as a table and in a few sentences."""

from collections.abc import Mapping, Sequence
from statistics import mean, median

from kb.types.datasets import Hindsight, PastAdvice, local_date
from metal_tui.output.sheet import Field, Sheet, fixed
from solver.names import counted

NO_TRACK_RECORD = "No advice has been judged yet. That takes a trial or a race of two algorithms or more."
LEGEND = (
    "Each advice is judged as it stood before its table's own trials, on the algorithms that were tried. "
    "Lost: points by which its pick came behind the best. Agreement: 1 is the order of the trials, 0 is chance. "
    "Siblings: tables like it whose trials it had learned from."
)

_LEAST_FOR_A_TREND = 4


def track_record_sheet(track_record: Mapping[str, PastAdvice]) -> Sheet:
    fields = [
        Field("date", "Advised"),
        Field("dataset", "Dataset"),
        Field("pick", "Pick"),
        Field("best", "Best"),
        Field("loss", "Lost", fixed(1)),
        Field("spearman", "Agreement", fixed(2)),
        Field("n_tried", "Tried"),
        Field("n_siblings", "Siblings"),
    ]
    rows = [
        {"date": local_date(past.given_at), "dataset": name, "n_siblings": past.n_siblings, **vars(past.hindsight)}
        for name, past in track_record.items()
    ]
    return Sheet("How past advice turned out", fields, rows)


def summarise_track_record(track_record: Mapping[str, PastAdvice]) -> list[str]:
    """A sentence on all the judged advice and, if there is enough, one on its earlier and its later half."""
    judged = [past.hindsight for past in track_record.values() if past.hindsight]
    if not judged:
        return [NO_TRACK_RECORD]
    sentences = [f"On {counted(len(judged), 'table')}, the advice's pick missed the best by {_describe(judged)}."]
    if len(judged) >= _LEAST_FOR_A_TREND:
        middle = len(judged) // 2
        earlier = judged[:middle]
        later = judged[middle:]
        sentences.append(
            f"The first {len(earlier)}: {_describe(earlier)}. The latest {len(later)}: {_describe(later)}."
        )
    return sentences


def _describe(judged: Sequence[Hindsight]) -> str:
    losses = [each.loss for each in judged]
    text = f"{mean(losses):.1f} points" + (f" (median {median(losses):.1f})" if len(losses) > 2 else "")
    agreements = [each.spearman for each in judged if each.spearman is not None]
    return f"{text}, agreement {mean(agreements):.2f}" if agreements else text
