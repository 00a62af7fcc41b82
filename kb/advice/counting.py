"""Which of a dataset's runs count under its present goal."""

from collections.abc import Iterable
from dataclasses import dataclass

from kb.recipes.catalogue import FORECASTERS, TRAINABLE
from kb.types.characteristics import describes_panel
from kb.types.datasets import DatasetRecord
from kb.types.estimates import Delivery
from kb.types.metrics import MASE, Metric
from kb.types.recipes import BLEND
from kb.types.runs import Measurement, Run


@dataclass(frozen=True)
class CountedRuns:
    """`runs` are oldest first. `left_out` has the newest run of each algorithm that has none that counts."""

    runs: tuple[Run, ...] = ()
    left_out: tuple[Run, ...] = ()

    @property
    def measurements(self) -> list[Measurement]:
        return [run.measurement for run in self.runs]

    @property
    def blend_members(self) -> tuple[str, ...]:
        blend = self.best_tested(BLEND)
        return tuple(blend.recipe.members) if blend else ()

    def best_tested(self, algorithm: str) -> Run | None:
        """Its finished run on the most rows."""
        finished = [run for run in self.runs if run.algorithm == algorithm and run.measurement.status == "ok"]
        return max(finished, key=lambda run: run.measurement.rows or 0, default=None)

    def with_only(self, run: Run) -> "CountedRuns":
        """The same, with this run in the place of its algorithm's."""
        return CountedRuns((*(other for other in self.runs if other.algorithm != run.algorithm), run), self.left_out)


def counted_runs(history: Iterable[Run], record: DatasetRecord, metric: Metric) -> CountedRuns:
    """The runs on the record's problem that were trained for the metric. The protocol's need name none at random.

    Of an algorithm, only the newest recipe counts, and of that the newest run on each number of rows. The runs that
    made a dataset canonical are in the knowledge already.
    """
    is_independent = record.goal.split.kind == "independent"
    candidates = sorted((run for run in history if run.trial or not record.canonical), key=lambda run: run.trial)

    def counts(run: Run) -> bool:
        if run.trial:
            return run.problem == record.problem and _is_trained_for(run, metric)
        return run.problem == record.problem if run.problem else is_independent

    fitting = list(filter(counts, candidates))
    recipes = {run.algorithm: run.recipe for run in fitting}
    newest: dict[tuple[str, int | None], Run] = {}
    for run in fitting:
        if run.recipe == recipes[run.algorithm]:
            key = (run.algorithm, None if run.algorithm == BLEND else run.measurement.rows)
            newest.pop(key, None)  # so that it comes last
            newest[key] = run
    left_out = {run.algorithm: run for run in candidates if run.algorithm not in recipes}
    return CountedRuns(tuple(newest.values()), tuple(left_out.values()))


def select_protocol_runs(taken: Iterable[Run], record: DatasetRecord, *, of_panel: bool) -> list[Run]:
    """The runs by the protocol that measured the dataset as a panel, or else as a table. It may have both."""
    is_described = describes_panel(record.characteristics)

    def is_of_panel(run: Run) -> bool:
        return is_described and (run.algorithm in FORECASTERS or MASE.key in run.measurement.values)

    return [run for run in taken if not run.trial and is_of_panel(run) == of_panel]


def run_of(delivery: Delivery, runs: Iterable[Run]) -> Run | None:
    """The newest of these that is the very trial of the delivered model."""
    wanted = (delivery.algorithm, delivery.recipe, delivery.problem, delivery.rows, delivery.folds, "ok")
    found = None
    for run in runs:
        taken = run.measurement
        if (run.algorithm, run.recipe, run.problem, taken.rows, taken.folds, taken.status) == wanted:
            found = run
    return found


def _is_trained_for(run: Run, metric: Metric) -> bool:
    ours = TRAINABLE[metric.task]
    losses = [
        ours[name].adapt_to_metric(metric).recipe.loss for name in run.recipe.members or [run.algorithm] if name in ours
    ]
    return not losses or run.recipe.loss == max(losses)
