"""Say why an algorithm stands where it does, in sentences that a client can repeat. `workings` has the method's."""

from dataclasses import dataclass

from kb.advice.engine import Engine
from kb.advice.forecasts import LIKELY
from kb.advice.precedents import (
    KINDS,
    LEADING_PLACES,
    MEMBERS_OF_KINDS,
    Places,
    count_leads,
    count_wins,
    rank_on_neighbours,
)
from kb.advice.traits import list_traits
from kb.types.advice import Advice, Entry
from kb.types.criteria import COSTS, in_human_units, plain_name
from kb.types.metrics import describe_baseline
from kb.types.profiles import FLOORS
from kb.types.races import is_tried
from kb.types.recipes import BLEND
from solver.names import counted, joined, listed, loose

PRIVATE = "An earlier consultation"

_NOTABLE_RATIO = 1.5
_NOTABLE_RATIO_WITH_FLOOR = 1.2  # since nobody cares about a cost that is far below its floor
_NOTABLE_POINTS = 0.05
_NOTABLE_RISK = 0.05
_MOST_TRAITS = 4
_MOST_NAMED = 3
_WINNING_KINDS = 2
_COST_WORDS = {  # for less of it, and for more
    "train_time": ("quicker training", "slower training"),
    "test_time": ("quicker predictions", "slower predictions"),
    "latency": ("a quicker single prediction", "a slower single prediction"),
    "model_size": ("a smaller model", "a larger model"),
    "train_memory": ("less memory in training", "more memory in training"),
}


def explain(
    engine: Engine, advice: Advice, algorithm: str | None = None, *, with_ids: bool = True, is_private: bool = False
) -> list[str]:
    """Paragraphs on this algorithm, or else the first pick, whose reasons begin with what the table is like.

    `with_ids` adds each algorithm's id to its title. With `is_private` they name no other dataset.
    """
    return _Reasons(engine, advice, advice.entry(algorithm), with_ids, is_private).list_paragraphs()


def is_notably_cheaper(cost: float | None, other: float | None) -> bool:
    return cost is not None and other is not None and other > 0 and other >= _NOTABLE_RATIO * cost


@dataclass(frozen=True)
class _Reasons:
    engine: Engine
    advice: Advice
    entry: Entry
    with_ids: bool
    is_private: bool

    def list_paragraphs(self) -> list[str]:
        advice = self.advice
        has_results = advice.tried or advice.canonical
        places = [] if has_results else rank_on_neighbours(self.engine, advice)
        table = [self._describe_table(), self._summarise_trials() if has_results else self._describe_wins(places)]
        standing = [self._describe_standing(), self._describe_record(places), self._describe_learned()]
        figures = [*self._describe_figures(), *self._list_doubts()]
        own = [standing, figures, *map(self._compare_with, self._choose_rivals())]
        paragraphs = [table, *own] if self._is_first else [*own, table]
        return [text for sentences in paragraphs if (text := " ".join(filter(None, sentences)))]

    @property
    def _is_first(self) -> bool:
        return self.entry.rank is not None and self.entry is self.advice.entry()

    @property
    def _metric_title(self) -> str:
        return plain_name(self.advice.preferences.metric, self.advice.task)

    def _name(self, algorithm: str) -> str:
        title = self.advice.title(algorithm)
        return f"{title} ({algorithm})" if self.with_ids and loose(title) != loose(algorithm) else title

    def _show_quality(self, entry: Entry) -> str:
        return in_human_units(self.advice.preferences.metric, entry.forecast.quality)

    def _describe_table(self) -> str:
        """Its leading traits. Those that quick tests suggest give way to trials, which might contradict them."""
        advice = self.advice
        has_results = advice.tried or advice.canonical
        traits = [each for each in list_traits(advice.characteristics) if not (each.is_estimated and has_results)]
        shown = traits[:_MOST_TRAITS]
        lead = "Going by quick tests, this" if any(each.is_estimated for each in shown) else "This"
        return f"{lead} table has {joined([each.phrase for each in shown])}."

    def _describe_wins(self, places: list[Places]) -> str:
        """Which kinds came first on the neighbours, and how often: the commonest, and this algorithm's."""
        if not places:
            return ""
        wins = count_wins(places)
        own = KINDS.get(self.entry.algorithm, self.entry.algorithm)
        ordered = sorted(wins, key=lambda kind: (-wins[kind], kind != own))
        named = [kind for at, kind in enumerate(ordered) if at < _WINNING_KINDS or kind == own]
        counts = [f"{self.advice.title(kind)} won {wins[kind]}" for kind in named]
        return f"Of the {counted(len(places), 'measured table')} most like it, {joined(counts)}, judged by your aim."

    def _summarise_trials(self) -> str:
        """How many were measured, and the best figure of the leading kinds."""
        measured = [
            each for each in self.advice.entries if each.forecast.measured and each.forecast.quality is not None
        ]
        singles = [each for each in measured if each.algorithm != BLEND]
        best: dict[str, str] = {}
        for each in sorted(singles, key=lambda each: each.forecast.gap or 0):
            best.setdefault(self.advice.title(KINDS.get(each.algorithm, each.algorithm)), self._show_quality(each))
        if not singles:
            return ""
        unseen = "later periods" if self.advice.goal.is_panel else "rows that it had not seen"
        how = f"each on {unseen}" if singles[1:] else f"on {unseen}"
        tested = f"METAL tested {counted(len(singles), 'algorithm')} on it, {how}."
        figures = [f"{figure} for {kind}" for kind, figure in best.items()][:_MOST_NAMED]
        return f"{tested} The best {self._metric_title} was {joined(figures)}." if len(best) > 1 else tested

    def _describe_standing(self) -> str:
        advice = self.advice
        entry = self.entry
        name = self._name(entry.algorithm)
        if entry.rank is None:
            return f"{name} is set aside: {entry.note}."
        if entry.score is None:
            return f"{name} ranks last: it {entry.note}."
        if entry.algorithm == BLEND:
            name += ", a weighted mean of several models,"
        elif (kind := KINDS.get(entry.algorithm)) and len(MEMBERS_OF_KINDS[kind]) > 1:
            name += f", one of the {kind},"
        profile = advice.preferences
        aim = profile.summary[0].lower() + profile.summary[1:] if profile.summary else profile.name
        aim += ", with your adjustments" if profile.adjusted else ""
        sentences = [f"{name} ranks {entry.rank} of {len(advice.ranking)} for your aim: {aim}."]
        ties = [self._name(each.algorithm) for each in advice.ranking if each.rank == entry.rank and each is not entry]
        if ties:
            others = joined(ties) if len(ties) <= _MOST_NAMED else f"{len(ties)} others"
            sentences.append(f"The trials cannot tell it from {others}." if advice.tried else f"It ties with {others}.")
        if advice.states_chances:
            sentences.append(f"Its chance of truly being the best is {entry.chance_best:.0%}.")
        return " ".join(sentences)

    def _describe_record(self, places: list[Places]) -> str:
        """How it did on the neighbours and, if it leads though another kind won more often, how that can be."""
        name = self.entry.algorithm
        n_leads, n_runs = count_leads(places, name)
        if not n_runs or len(self.advice.ranking) <= LEADING_PLACES:
            return ""
        record = f"It was among the best {LEADING_PLACES} on {n_leads} of {counted(n_runs, 'similar table')}."
        wins = count_wins(places)
        if self._is_first and not self.advice.learned and wins[KINDS.get(name, name)] < max(wins.values()):
            record += " The ranking goes by how close each comes to the best, and not by wins alone."
        return record

    def _describe_learned(self) -> str:
        """What trials on the table's siblings did to its forecast, until the table has trials of its own."""
        advice = self.advice
        if advice.tried or not advice.learned:
            return ""
        names = list(dict.fromkeys(each.dataset for each in advice.learned))
        source = f"Earlier trials on {counted(len(names), 'table')} like this one"
        if not self.is_private:
            source = f"Your trials on {listed(names, _MOST_NAMED)}"
        points = round(sum(each.points for each in advice.learned if each.algorithm == self.entry.algorithm), 1)
        if not points:
            return f"{source} also count in the ranking."
        return f"{source} moved it {'up' if points > 0 else 'down'} {abs(points):.1f} points of {self._metric_title}."

    def _describe_figures(self) -> list[str]:
        """Its quality and costs, what they rest on, and the baseline."""
        advice = self.advice
        entry = self.entry
        forecast = entry.forecast
        parts = [] if forecast.quality is None else [f"{self._metric_title} {self._show_quality(entry)}"]
        for cost, phrase in zip(COSTS, ("{} to train", "{} to predict 1,000 rows", "{} to store"), strict=True):
            if (value := getattr(forecast, cost)) is not None:
                parts.append(phrase.format(in_human_units(cost, value)))
        if not parts or entry.score is None:
            return []
        if forecast.measured:
            sentences = [f"The tests gave {joined(parts)}."]
        else:
            tested = "was only tested on a sample" if is_tried(entry) else "has not been tested on this table"
            sentences = [f"It {tested}, so these are estimates: {joined(parts)}."]
        if forecast.quality is not None and (baseline := advice.baseline_for(entry)) is not None:
            figure = in_human_units(advice.preferences.metric, baseline)
            doubt = ", which it does not clearly beat" if forecast.beats_baseline is False else ""
            sentences.append(
                f"Without a model, {describe_baseline(advice.metric, advice.goal.split)} gives {figure}{doubt}."
            )
        return sentences

    def _choose_rivals(self) -> list[Entry]:
        """The first pick; or for that itself, the runner-up and any that is more accurate than both."""
        ranking = [each for each in self.advice.ranking if each.score is not None]
        if not self._is_first:
            return ranking[:1] if self.entry.score is not None else []
        alike = [
            e for e in ranking if e.forecast.gap is not None and e.forecast.measured >= self.entry.forecast.measured
        ]
        best = min(alike, key=lambda each: each.forecast.gap or 0, default=None)
        is_further = best is not None and best not in ranking[:2] and self._compare_quality(best, self.entry)[0]
        return [*ranking[1:2], *([best] if best and is_further else [])]

    def _compare_with(self, rival: Entry) -> list[str]:
        """What the lower of the two would give and cost in place of the first pick, and why it is not first."""
        first, other = (self.entry, rival) if self._is_first else (rival, self.entry)
        if not self._is_first:
            subject = f"In place of the first pick, {self._name(first.algorithm)}, it"
        elif rival is self.advice.ranking[1]:
            subject = f"The runner-up, {self._name(rival.algorithm)},"
        else:
            subject = f"The most accurate, {self._name(rival.algorithm)},"
        gains, losses = self._compare_quality(other, first)
        is_more_accurate = bool(gains)
        cheaper, dearer = self._compare_costs(other, first)
        gains += cheaper
        losses += dearer
        if None not in (other.understandability, first.understandability):
            levels = (other.understandability or 0) - (first.understandability or 0)
            gains += ["a model that is easier to read"] if levels > 0 else []
            losses += ["a model that is harder to read"] if levels < 0 else []

        if gains and losses:
            outcome = f"give {joined(gains)}, but {joined(losses)}"
        elif gains:
            outcome = f"give {joined(gains)}"
        elif losses:
            outcome = f"mean {joined(losses)}"
        else:
            outcome = "do about as well, at much the same cost"
        are_measured = first.forecast.measured and other.forecast.measured
        sentences = [f"{subject} would {'' if are_measured else 'probably '}{outcome}."]
        if is_more_accurate and first.algorithm == BLEND and (other.rank == 1 or self.advice.goal.is_panel):
            unseen = "later periods" if self.advice.goal.is_panel else "new rows"
            sentences.append(f"But such a lead may be noise, and a blend usually holds up better on {unseen}.")
        elif (is_more_accurate or cheaper) and not (losses or are_measured) and other.rank:
            sentences.append("The estimates leave the choice between them open, so try both.")
        return sentences

    def _compare_quality(self, entry: Entry, other: Entry) -> tuple[list[str], list[str]]:
        """The phrase for its quality against the other's, as a gain or else as a loss; none if they hardly differ."""
        own = entry.forecast
        theirs = other.forecast
        if own.gap is None or theirs.gap is None or abs(points := theirs.gap - own.gap) < _NOTABLE_POINTS:
            return [], []
        figures = f"{self._show_quality(entry)} against {self._show_quality(other)}"
        if own.quality is None or theirs.quality is None:
            figures = f"by {abs(points):.1f} points"
        elif self._show_quality(entry) == self._show_quality(other):
            return [], []
        phrase = f"{self._metric_title} ({figures})"
        return ([f"better {phrase}"], []) if points > 0 else ([], [f"worse {phrase}"])

    def _compare_costs(self, entry: Entry, other: Entry) -> tuple[list[str], list[str]]:
        """Phrases for the profile's costs in which it is notably cheaper than the other, and notably dearer."""
        ranker = self.engine.ideal(self.advice.preferences).ranker
        floors = FLOORS | {each.criterion: each.floor or 0.0 for each in ranker.trade_offs}
        cheaper: list[str] = []
        dearer: list[str] = []
        for cost in (cost for cost in _COST_WORDS if cost in ranker.inputs):
            own = getattr(entry.forecast, cost)
            theirs = getattr(other.forecast, cost)
            if not (is_notably_cheaper(own, theirs) or is_notably_cheaper(theirs, own)):
                continue
            floor = floors[cost] if ranker.trade_offs else 0.0
            if max(own, theirs) + floor >= _NOTABLE_RATIO_WITH_FLOOR * (min(own, theirs) + floor):
                less, more = _COST_WORDS[cost]
                figures = f"({in_human_units(cost, own)} against {in_human_units(cost, theirs)})"
                (cheaper if own < theirs else dearer).append(f"{less if own < theirs else more} {figures}")
        own, theirs = (each.forecast.disparity for each in (entry, other))
        if own is not None and theirs is not None and abs(own - theirs) > (entry.forecast.disparity_noise or 0) / 2:
            phrase = f"{'less' if own < theirs else 'more'} disparity between groups ({own:.3f} against {theirs:.3f})"
            (cheaper if own < theirs else dearer).append(phrase)
        return cheaper, dearer

    def _list_doubts(self) -> list[str]:
        entry = self.entry
        risk = entry.forecast.risk or 0
        if entry.score is None or entry.forecast.measured:
            return []
        doubts = []
        if entry.support == 0 and not self.advice.tried:
            doubts.append("It was run on none of the similar tables, so it is judged by its results on others.")
        if risk >= _NOTABLE_RISK:
            doubts.append(f"The risk that it fails or passes the time limit is {risk:.0%}.")
        if risk > LIKELY:
            doubts.append("So it stands after those that should finish, whatever its score.")
        return doubts
