import pytest

import kb
from kb.service import KnowledgeBase, describe, from_counts
from kb.types.advice import FORGOTTEN, Focusing
from kb.types.profiles import BUILT_IN
from kb.types.request import DataRequest
from solver.errors import MetalError
from tests.consulting import advice_on, stored_advice
from tests.toy import SIZES, contents, result_rows, toy_base

PAPER = Focusing("paper")


def counts(name, rows=5000):
    return from_counts(rows, 6, 0, 2, name=name)


def weights(advice):
    return {neighbour.dataset: neighbour.weight for neighbour in advice.neighbours}


def scores(advice):
    return {entry.algorithm: entry.score for entry in advice.ranking}


@pytest.mark.parametrize("method", ["learned", "paper"])
def test_advice_follows_the_similar_datasets(toy, method):
    small, large = (
        advice_on(toy, counts("x", rows), focusing=Focusing(method, 3), save=False) for rows in (150, 100_000)
    )
    assert (small.ranking[0].algorithm, large.ranking[0].algorithm) == ("quick", "heavy")
    assert sum(weights(large).values()) == pytest.approx(1)


def test_scores_are_eq_5_of_the_neighbours_ideal_rankings(toy):
    advice = advice_on(toy, counts("x"), focusing=PAPER)
    ideals = {name: scores(stored_advice(toy, name)) for name in weights(advice)}
    expected = {a: sum(w * ideals[name][a] for name, w in weights(advice).items()) for a in scores(advice)}
    assert scores(advice) == pytest.approx(expected)


@pytest.mark.parametrize("method", ["learned", "paper"])
def test_an_advice_serves_as_a_neighbour_until_it_is_rated_down(toy, method):
    def weight_of_first():
        return weights(advice_on(toy, counts("next", 5400), focusing=Focusing(method), save=False)).get("first", 0)

    advice_on(toy, counts("first"), focusing=Focusing(method))
    unrated = weight_of_first()
    toy.rate("first", 0.8)
    assert 0 < weight_of_first() < unrated
    toy.rate("first", 0)
    later = advice_on(toy, counts("next", 5400), focusing=Focusing(method))
    assert "first" not in weights(later)
    assert ("first", "rated 0") in [(passed.dataset, passed.passed_over) for passed in later.passed_over]
    toy.rate("first", 1)
    assert weight_of_first() == pytest.approx(unrated)


def test_a_canonical_dataset_rated_0_does_not_come_back_through_a_consultation(toy):
    leaned_on = next(iter(advice_on(toy, counts("first"), focusing=PAPER).basis))
    toy.rate(leaned_on, 0)
    later = advice_on(toy, counts("next", 5001), focusing=PAPER)
    assert "first" in weights(later) and leaned_on not in later.basis


def test_advising_again_updates_the_record_keeps_its_rating_and_passes_over_its_heirs(toy):
    for name, rows in (("first", 5000), ("child", 5010), ("grandchild", 5020)):
        advice_on(toy, counts(name, rows), focusing=Focusing("paper", 1))
    toy.rate("first", 0.7)
    again = advice_on(toy, counts("first", 5005), focusing=PAPER)
    assert again.quality == 0.7 and all(neighbour.canonical for neighbour in again.neighbours)
    assert {passed.dataset for passed in again.passed_over} >= {"child", "grandchild"}
    assert toy.record("first").characteristics["n_examples"] == 5005


def test_a_stored_advice_reads_back_whole(toy):
    given = advice_on(toy, counts("x"), BUILT_IN["accuracy"].amended(limits=["test_time<=20ms"]))
    assert [entry.algorithm for entry in given.set_aside] == ["heavy"]
    assert stored_advice(KnowledgeBase(toy.path), "X") == given


def test_profiles_are_never_mixed_along_a_chain(toy):
    advice_on(toy, counts("first"), BUILT_IN["paper"], PAPER)
    heir = advice_on(toy, counts("heir", 5010), BUILT_IN["accuracy"], Focusing("paper", 1))
    first_as_accuracy = stored_advice(toy, "first", BUILT_IN["accuracy"])
    assert scores(heir) == pytest.approx(scores(first_as_accuracy))
    assert heir.neighbours[0].reliability == pytest.approx(first_as_accuracy.reliability)


def test_advice_still_opens_when_what_it_leaned_on_is_forgotten(toy):
    given = advice_on(toy, counts("x"), focusing=PAPER)
    first, *others = given.basis
    toy.forget(first)
    assert stored_advice(toy, "x").ranking == given.ranking
    assert stored_advice(toy, "x").neighbours[0].dataset == FORGOTTEN
    assert stored_advice(toy, "x", BUILT_IN["paper"]).profile == "paper"
    for name in others:
        toy.forget(name)
    stranded = stored_advice(toy, "x", BUILT_IN["paper"])
    assert stranded.ranking == given.ranking and "forgotten" in stranded.notes[-1]
    assert "x" not in weights(advice_on(toy, counts("y", 5001), focusing=PAPER))


@pytest.mark.parametrize(
    ("status", "rows", "counts_as_0"), [("failed", 4000, True), ("time_limit", 4200, True), ("time_limit", 4000, False)]
)
def test_a_crash_counts_0_and_a_limit_only_for_a_target_as_large(tmp_path, status, rows, counts_as_0):
    broken = f"d{SIZES[10]}"  # 4,108 rows of 6 attributes
    results = [[*row[:2], "", "", "", "", status] if row[:2] == [broken, "heavy"] else row for row in result_rows()]
    base = toy_base(tmp_path, results)
    advice = advice_on(base, counts("x", rows), focusing=PAPER)
    heavy = next(entry for entry in advice.ranking if entry.algorithm == "heavy")
    assert heavy.support == pytest.approx(1 if counts_as_0 else 1 - weights(advice)[broken])
    known = sum(w * scores(stored_advice(base, name))["heavy"] for name, w in weights(advice).items() if name != broken)
    assert heavy.score == pytest.approx(known / heavy.support)
    assert stored_advice(base, broken).ranking[-1].algorithm == "heavy"


def test_an_algorithm_that_no_neighbour_knows_is_ranked_with_no_support(tmp_path):
    base = toy_base(tmp_path, [*result_rows(), ["d100", "rare", 0.9, 0.1, 0.01, 1e4, "ok"]])
    rare = next(e for e in advice_on(base, counts("x", 90_000), focusing=PAPER).ranking if e.algorithm == "rare")
    assert (rare.support, rare.score) == (0, pytest.approx(scores(stored_advice(base, "d100"))["rare"]))
    assert rare.forecast.train_time > 10


def test_forecasts_follow_size_and_a_dataset_beyond_all_others_draws_a_warning(toy):
    advice = advice_on(toy, counts("x", 20_000))
    heavy = next(entry.forecast for entry in advice.ranking if entry.algorithm == "heavy")
    assert heavy.train_time == pytest.approx(20, rel=0.2) and heavy.model_size == pytest.approx(2e6, rel=0.2)
    assert heavy.ranges["train_time"][0] < heavy.train_time < heavy.ranges["train_time"][1]
    assert not advice.notes
    assert "more rows" in advice_on(toy, counts("y", 10**7)).notes[0]


def test_a_refusal_and_no_save_change_nothing(toy):
    before = contents(toy)
    advice_on(toy, counts("x"), save=False)
    clash = BUILT_IN["paper"].amended(prefer=["accuracy >= 0.7", "train_time >= 0.7"])
    for refused in (
        lambda: advice_on(toy, counts("x"), clash),
        lambda: advice_on(toy, from_counts(500, 3, 0)),
        lambda: advice_on(toy, counts("x"), focusing=Focusing(exclude=("nobody",))),
        lambda: advice_on(toy, counts("x"), BUILT_IN["paper"].amended(model="super", rts="vrs")),
        lambda: toy.rate("d100", 7),
        lambda: toy.rate("d100", float("nan")),
        lambda: toy.rename("d100", "D145"),
    ):
        with pytest.raises(MetalError):
            refused()
    assert contents(toy) == before


def test_a_file_is_known_by_its_content_and_a_name_is_never_taken_over(base, customers):
    def advised(frame, **request):
        return advice_on(base, describe(DataRequest("frame", **request), frame), focusing=PAPER).dataset

    assert advised(customers, name="mine") == advised(customers[::-1]) == "mine"
    assert advised(customers[1:]) != advised(customers[2:])
    with pytest.raises(MetalError, match="Another dataset is called 'mine'"):
        advised(customers, name="mine", ignore=("city",))


def test_the_python_function_gives_what_is_stored(base, customers):
    advice = kb.advise(customers, target="spend", name="spending", kb=base.path)
    assert isinstance(advice, kb.Advice) and (advice.task, advice.method) == ("regression", "learned")
    assert len(advice.ranking) == 18 and advice.ranking == stored_advice(base, "spending").ranking
    assert {base.record(neighbour.dataset).task for neighbour in advice.neighbours} == {"regression"}
    kb.rate("spending", 0.5, kb=base.path)
    assert stored_advice(base, "spending").quality == 0.5


def test_advice_says_what_to_install_for_as_long_as_that_is_absent(base, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("kb.service.advising.find_spec", lambda package: package != "catboost")
        advice = advice_on(base, counts("plain", rows=50_000))
    assert "catboost" in [entry.algorithm for entry in advice.ranking[:3]]
    assert advice.notes[-1].endswith("here: catboost. Before a trial or a model, run: pip install catboost")
    assert stored_advice(base, "plain").notes == advice.notes[:-1]


def test_an_unrated_dataset_says_so_and_still_counts_as_1(metal, customers_csv):
    metal("advise", customers_csv)
    assert (
        "unrated" in metal("list", "--own").stdout and "unrated" in metal("neighbours", "customers", "--details").stdout
    )
    assert '"quality": 1.0' in metal("list", "--own", "--format", "json").stdout
    metal("rate", "customers", 1)
    assert "unrated" not in metal("list", "--own").stdout
