"""Which experiment to run, on which tasks and profiles."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product

from kb.advice.engine import Engine
from kb.model.profiles import Profile
from kb.validation import incremental, static
from kb.validation.forecasting import forecast_figures
from kb.validation.judging import Figures
from kb.validation.summary import ALL_METHODS, summary
from solver.errors import MetalError, Remedy

Step = Callable[[], list[Figures]]

_TEXTS = {
    None: (
        "Advice on datasets whose family was held out",
        "ρ: agreement with the ideal ranking. Loss@k: points from the best of the first k picks to the best of all. "
        "Stated: the mean reliability that was stated. Corr: its correlation with ρ.",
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
    4: (
        "Stage 4: datasets arriving one by one",
        "Null: the fixed ranking of the canonical subset. Alone: no arrival serves as a neighbour. Trusted: all do, "
        "at Rel 1. Rel: with reliability. Threshold: also with its threshold. Honest, Random: also with such ratings.",
    ),
}


@dataclass(frozen=True)
class Experiment:
    stage: int | None = None
    methods: Sequence[str] = ()
    seed: int = 0
    by_dataset: bool = False
    forecasts: bool = False
    untuned: bool = False

    def __post_init__(self) -> None:
        if self.stage and (self.forecasts or self.untuned):
            raise MetalError("A stage judges neither forecasts nor the untuned half.", Remedy("Leave it out", "stage"))
        if self.by_dataset and self.stage not in (1, 3):
            raise MetalError("Only stages 1 and 3 have a row for each dataset.", Remedy("Choose one of them", "stage"))
        if self.stage and set(self.methods) == {"fixed"}:
            raise MetalError("The stages hold the fixed ranking anyway.", Remedy("Choose paper or learned", "method"))

    @property
    def title(self) -> str:
        return "Forecasts on datasets whose family was held out" if self.forecasts else _TEXTS[self.stage][0]

    @property
    def caption(self) -> str:
        if self.forecasts:
            return "Shares of runs. Baseline: each algorithm's geometric mean. The range is meant to cover 0.8."
        return _TEXTS[self.stage][1]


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
    seed, methods = experiment.seed, [method for method in ALL_METHODS if method in (experiment.methods or ALL_METHODS)]
    focusing_methods = [method for method in methods if method != "fixed"]
    if experiment.forecasts:
        yield partial(forecast_figures, engine.knowledge, seed, experiment.untuned)
    elif experiment.stage is None:
        for profile, method in product(profiles, methods):
            yield partial(summary, engine, profile, method, seed, experiment.untuned)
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
