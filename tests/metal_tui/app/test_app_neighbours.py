import pytest

from kb import service
from tests.consulting import stored_advice

pytestmark = pytest.mark.few_datasets


async def test_a_neighbour_is_opened_excluded_and_rated(launch, advice, base):
    nearest, second = (neighbour.dataset for neighbour in advice.neighbours[:2])

    def used():
        return [neighbour.dataset for neighbour in stored_advice(base, "customers").neighbours]

    async with launch(advice) as user:
        await user.press("n")
        assert f"{nearest} beside customers" in user.text
        await user.press("enter")
        best = service.analyse_efficiency(base, nearest, advice.preferences).ranking[0]
        assert f"Peers of {best.unit}" in user.text and all(peer in user.text for peer in best.peers)
        await user.press("v")
        assert f"Measurements on {nearest}" in user.text
        assert len(user.table("measurements").sheet.rows) == len(base.runs(nearest))

        await user.press("escape", "x")
        assert nearest not in used() and "passed over: excluded" in user.text and "Reliability 0." in user.text
        await user.press("x")
        assert nearest in used()

        await user.press("g", "j", "r", "0", "enter")
        assert base.record(second).rating == 0 and second not in used()
        await user.press("m")
        assert "3 datasets, by the paper's method" in user.text and stored_advice(base, "customers").method == "paper"
        await user.press("o", "5", "enter")
        assert len(used()) == 5


async def test_a_measured_dataset_shows_the_neighbours_it_would_have(launch, base):
    name = base.datasets()[0].name
    async with launch(stored_advice(base, name)) as user:
        assert "measured in full" in user.text
        await user.press("n")
        listed = user.column("neighbours", "dataset")
        assert "If it were not measured" in user.text and name not in listed
        await user.press("x")
        assert user.column("neighbours", "dataset")[0] == listed[1] and user.app.advice.canonical
