"""Whether the reasons' counts on similar tables, and their traits, come true on families that were held out.

python -m tests.benchmarks.precedents  (a quarter of a CPU minute)

Each shipped dataset gets its neighbours without its own family. Only the odd half of the families is reported, since
the traits' thresholds and the way of counting were chosen on the even half.
"""

import tempfile
import zlib
from collections import defaultdict
from pathlib import Path

import numpy as np

from kb import service
from kb.advice.precedents import KINDS, LEADING_PLACES, count_leads, count_wins, rank_on_datasets
from kb.advice.ranking import Candidates, rank
from kb.advice.traits import list_traits
from kb.types.advice import Focusing
from kb.types.metrics import ACCURACY, MASE, RMSE
from kb.types.profiles import BUILT_IN

PROFILES = ("balanced", "accuracy", "understandable")
CASES = (("Classes", ACCURACY, False), ("Numbers", RMSE, False), ("Panels", MASE, True))


def list_reported(knowledge):
    return [at for at, record in enumerate(knowledge.records) if zlib.crc32(record.family.encode()) % 2]


def judge_claims(engine, profile):
    """For each dataset: the leading kind's stated share, whether it won, and whether the kind that wins most over all
    other families did; then the first pick's stated share of leading places, and whether it took one."""
    knowledge = engine.knowledge
    ideal = engine.ideal(profile)
    truths = rank_on_datasets(ideal, range(len(knowledge)), knowledge.algorithms)
    distances = engine.geometry(Focusing(), knowledge.characteristics[0]).held_out_distances()
    for at in list_reported(knowledge):
        ranking = rank(ideal, knowledge.characteristics[at], Candidates(distances[at]), Focusing())
        near = [truths[other] for other in ranking.focus.indices]
        ((kind, wins),) = count_wins(near).most_common(1)
        others = np.flatnonzero(knowledge.families != knowledge.families[at])
        ((commonest, _),) = count_wins(truths[other] for other in others).most_common(1)
        (winner,) = count_wins([truths[at]])
        pick = knowledge.algorithms[np.nanargmax(ranking.scores)]
        leads, runs = count_leads(near, pick)
        if pick in truths[at]:
            yield (
                wins / len(near),
                winner == kind,
                winner == commonest,
                leads / runs,
                truths[at][pick] <= LEADING_PLACES,
            )


def measure_linear_shares(knowledge, criterion):
    """For each reported table, its traits, and what the best linear model explains as a share of what the best does."""
    is_linear = [KINDS[name] == KINDS["ridge"] for name in knowledge.algorithms]
    for at in list_reported(knowledge):
        skills = knowledge.values[criterion][at]
        if np.nanmax(skills) > 0:
            yield list_traits(knowledge.characteristics[at]), np.nanmax(skills[is_linear]) / np.nanmax(skills)


def main():
    claims = []
    shares = defaultdict(list)
    print("| Task | Cases | Kind: stated | True | Baseline | Pick: stated | True |")
    with tempfile.TemporaryDirectory() as scratch:
        base = service.KnowledgeBase(Path(scratch) / "metal.db")
        for title, metric, for_panels in CASES:
            engine = base.engine(metric, for_panels=for_panels)
            profiles = [BUILT_IN[name].amended(metric=metric.name) for name in PROFILES]
            found = [claim for profile in profiles for claim in judge_claims(engine, profile)]
            claims += found
            print(f"| {title} | {len(found)} |", " | ".join(f"{mean:.0%}" for mean in np.mean(found, axis=0)), "|")
            criterion = "brier_skill" if metric is ACCURACY else "accuracy"
            for traits, share in [] if for_panels else measure_linear_shares(engine.knowledge, criterion):
                for phrase in ["any", *(trait.phrase for trait in traits if trait.is_estimated)]:
                    shares[phrase].append(share)
    table = np.array(claims)
    for what, stated, outcome in (("Kind", 0, 1), ("Pick", 3, 4)):
        for low, high in ((0, 0.4), (0.4, 0.7), (0.7, 1.01)):
            rows = table[(low <= table[:, stated]) & (table[:, stated] < high)]
            print(f"{what}: {len(rows)} stated {rows[:, stated].mean():.0%}, true {rows[:, outcome].mean():.0%}")
    for phrase, found in shares.items():
        n_curved = np.sum(np.less(found, 0.8))
        print(f"{phrase}: {len(found)} tables, median {np.median(found):.0%}, under 80% on {n_curved}")


if __name__ == "__main__":
    main()
