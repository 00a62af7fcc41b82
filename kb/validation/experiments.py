"""Which experiment to run, on which tasks and profiles."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product

from kb.advice.engine import Engine
from kb.types.advice import METHODS
from kb.types.profiles import Profile
from kb.validation import incremental, static
from kb.validation.forecasting import forecast_figures, risk_figures
from kb.validation.judging import Figures, untuned
from kb.validation.replay import chance_figures, replay_figures
from kb.validation.summary import ALL_METHODS, summary
from solver.errors import MetalError, Remedy

Step = Callable[[], list[Figures]]

_SUPPLEMENTS = {"risks": risk_figures, "replay": replay_figures, "chances": chance_figures}
_TEXTS: dict[int | str | None, tuple[str, str]] = {
    None: (
        "Advice on datasets whose family was held out",
        "ρ: agreement with the ideal ranking. Loss@k: points from the best of the first k picks to the best of all. "
        "Stated: the mean reliability that was stated. Corr: its correlation with ρ. CSV and JSON add standard errors.",
    ),
    1: ("Stage 1: ranks in the ideal rankings", "Each column is a ranker; 1 is best."),
    2: (
        "Stage 2: mean ρ for each neighbour setting",
        "Null: all other families. Then 3 neighbours on: 001 the counts and class measures, 002 all of MD1, "
        "003 the four counts, 004 the counts with exponent 1, 005 the landmarks.",
    ),
    3: (
        "Stage 3: mean ρ for each ranker, focused and with plain averaging",
        "p values are Wilcoxon signed-rank tests: against plain averaging, and against the best focused ranker.",
    ),
    "forecasts": (
        "Forecasts on datasets whose family was held out",
        "Shares of runs. Quality is judged by what it lacks to be perfect. Baseline: each algorithm's geometric mean. "
        "The range is meant to cover 0.8.",
    ),
    "risks": ("The stated risk of not finishing, and how often that happened", ""),
    "replay": (
        "The race, replayed with a fifth of the cost of trying all",
        "Order: trying in the ranking's order. Unfocused: the race from the mean of all datasets. "
        "Loss: points from the best that was found to the best of all, under the profile.",
    ),
    "chances": ("The stated chance of being best in that replay, and how often it was", ""),
    4: (
        "Stage 4: datasets arriving one by one",
        "Null: the fixed ranking of the canonical subset. Alone: no arrival serves as a neighbour. Trusted: all do, "
        "at Rel 1. Rel: with reliability. Threshold: also with its threshold. Honest, Random: also with such ratings.",
    ),
}


@dataclass(frozen=True)
class Experiment:
    """`supplement` asks for one of the further tables that go with the summary or the forecasts.

    With `panels` the advice on panels is judged, and else that on tables.
    """

    stage: int | None = None
    methods: Sequence[str] = ()
    seed: int = 0
    by_dataset: bool = False
    forecasts: bool = False
    untuned: bool = False
    panels: bool = False
    supplement: str | None = None

    def __post_init__(self) -> None:
        if self.stage and (self.forecasts or self.untuned):
            raise MetalError("A stage judges neither forecasts nor the untuned half.", Remedy("Leave it out", "stage"))
        if self.by_dataset and self.stage not in (1, 3):
            raise MetalError("Only stages 1 and 3 have a row for each dataset.", Remedy("Choose one of them", "stage"))
        if self.stage and set(self.methods) == {"fixed"}:
            raise MetalError("The stages hold the fixed ranking anyway.", Remedy("Choose paper or learned", "method"))

    @property
    def supplements(self) -> list["Experiment"]:
        """The race starts from learned focusing, so it is replayed where that is judged. That on a panel tries all."""
        is_raced = self.stage is None and not self.panels and "learned" in (self.methods or METHODS)
        names = ["risks"] if self.forecasts else ["replay", "chances"] if is_raced else []
        return [replace(self, supplement=name) for name in names]

    @property
    def title(self) -> str:
        return self._texts[0]

    @property
    def caption(self) -> str:
        return self._texts[1]

    @property
    def _texts(self) -> tuple[str, str]:
        return _TEXTS[self.supplement or ("forecasts" if self.forecasts else self.stage)]


def run_experiment(
    engines: Sequence[Engine],
    experiment: Experiment,
    profiles: Sequence[Profile],
    on_progress: Callable[[str, float], None],
) -> list[Figures]:
    steps = [(engine.knowledge.task, step) for engine in engines for step in _steps(engine, experiment, profiles)]
    rows = []
    for number, (task, step) in enumerate(steps):
        on_progress(f"Validating {task}", number / len(steps))
        rows += [{"task": task, **row} for row in step()]
    return rows


def _steps(engine: Engine, experiment: Experiment, profiles: Sequence[Profile]) -> Iterator[Step]:
    seed = experiment.seed
    methods = [method for method in ALL_METHODS if method in (experiment.methods or ALL_METHODS)]
    focusing_methods = [method for method in methods if method != "fixed"]
    among = untuned(engine.knowledge) | (not experiment.untuned)
    if experiment.supplement or experiment.forecasts:
        figures = _SUPPLEMENTS.get(experiment.supplement or "", forecast_figures)
        yield from (
            partial(figures, engine, each, seed, among) for each in profiles[: 1 if experiment.forecasts else None]
        )
    elif experiment.stage is None:
        for profile, method in product(profiles, methods):
            yield partial(summary, engine, profile, method, seed, among)
    elif experiment.stage == 4:
        sizes = incremental.subset_sizes(len(engine.knowledge))
        for profile, method, size in product(profiles, focusing_methods, sizes):
            yield partial(incremental.simulate, engine, profile, method, size, seed)
    else:
        rankers = static.rankers(profiles)
        yield from (partial(static.score_all, engine, ranker) for ranker in rankers)
        if experiment.stage == 1:
            yield partial(static.ideal_ranks, engine, rankers, experiment.by_dataset)
        elif experiment.stage == 2:
            yield from (partial(static.neighbour_settings, engine, r, "learned" in methods, seed) for r in rankers)
        else:
            for method in focusing_methods:
                yield partial(static.ranker_variants, engine, rankers, method, seed, experiment.by_dataset)
