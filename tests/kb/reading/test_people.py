"""Which columns only name a person, and which name a shop, a product or nothing."""

import numpy as np
import pandas as pd
import pytest

from kb.reading.load import read_table
from kb.trials.rows import rows_of
from kb.types.request import NO_GOAL, DataRequest, Goal
from solver.errors import MetalError

FIRST = ["Anna", "José", "Xolani", "Priya", "Björk", "Mehmet", "Yuki", "Tariq", "Piotr", "Nkechi"]
LAST = ["Abel", "Brandt", "Okafor", "Núñez", "Sato", "Kowalski", "Rao", "Dubois", "Yilmaz", "Berg", "Lund", "Wu"]
EACH = range(30)
NAMES = [f"{FIRST[at % 10]} {LAST[at % 12]}" for at in EACH]
UNLISTED_NAMES = [f"{LAST[at % 12]}a {LAST[at // 3]}" for at in EACH]
SHOPS = [f"{FIRST[at % 10]}'s {LAST[at % 12]} Bakery" for at in EACH]
PHONES = [f"+49 30 55501{at:02}" for at in EACH]


def table_with(columns, **request):
    """Four rows for each of 30 people or things."""
    noise = np.random.RandomState(0).normal(size=(2, 120))
    frame = pd.DataFrame({name: list(values) * 4 for name, values in columns.items()})
    return read_table(DataRequest("frame", **request), frame.assign(kg=noise[0], y=noise[1]))


@pytest.mark.parametrize(
    ("heading", "values"),
    [
        *((heading, NAMES) for heading in ("x", "name", "Doctor", "who")),
        ("x", [name.upper() for name in NAMES]),
        ("x", [", ".join(name.split()[::-1]) for name in NAMES]),
        *((heading, UNLISTED_NAMES) for heading in ("PatientName", "Nom du client", "customer", "ФИО", "氏名")),
        *((heading, [LAST[at % 12] for at in EACH]) for heading in ("Nachname", "billing_last_name", "Apellidos")),
        ("Prénom", FIRST * 3),
        *((heading, range(1, 31)) for heading in ("customer_id", "Kunden-Nr.", "id_paciente", "MemberNo", "subject")),
        *((heading, range(1715550100, 1715550130)) for heading in ("phone", "Telefonnummer", "mobile_no", "Tel.")),
        ("x", PHONES),
        ("x", [f"(212) 555-01{at:02}" for at in EACH]),
        ("x", [f"0171 55501{at:02}" for at in EACH]),
        ("x", [f"Someone <a{at}@example.com>" for at in EACH]),
        ("x", [f"MRN7{at:04}" for at in EACH]),
    ],
)
def test_a_column_that_names_people_reaches_no_model(heading, values):
    table = table_with({heading: values})
    assert (table.columns[0].role, table.columns[0].reason) == ("ignored", "names a person")
    assert list(rows_of(table, NO_GOAL).attributes) == ["kg"]
    assert [note for note in table.notes if heading in note and "as_symbolic" in note]


@pytest.mark.parametrize(
    ("heading", "values"),
    [
        *((heading, SHOPS) for heading in ("x", "name", "customer_name")),
        *((heading, NAMES) for heading in ("store", "brand_name")),
        ("store_id", range(1, 31)),
        ("subject", [f"{name} studies" for name in UNLISTED_NAMES]),
        ("member", ["gold", "silver", "none"] * 10),
        ("phone", ["yes", "no"] * 15),
        ("mobile", range(100, 3100, 100)),
        ("customers", range(1, 31)),
        ("staff", range(1, 31)),
        ("person", [*range(3, 13)] * 3),
        ("no_of_employee", range(1, 31)),
        ("change", [f"+{at}.5" for at in EACH]),
        ("city", ["San Jose", "Santa Maria", "St John"] * 10),
    ],
)
def test_other_columns_are_learned_from(heading, values):
    assert list(rows_of(table_with({heading: values}), NO_GOAL).attributes) == [heading, "kg"]


def test_what_goes_one_to_one_with_a_person_names_that_person_unless_it_is_an_amount():
    salaries = [30_000 + 1_013 * at for at in EACH]
    columns = {"patient_id": EACH, "a": UNLISTED_NAMES, "b": range(88_000_100, 88_000_130), "salary": salaries}
    assert table_with(columns).reading.person_columns == ("patient_id", "a", "b")


@pytest.mark.parametrize("shops", [{"store": UNLISTED_NAMES}, {"name": SHOPS}])
def test_a_shop_keeps_its_name_beside_its_manager_and_phone(shops):
    rows = rows_of(table_with({**shops, "manager": NAMES[:15] * 2, "phone": PHONES}), NO_GOAL)
    assert list(rows.attributes) == [*shops, "kg"] and rows.relation.people is None


def test_asking_for_a_role_overrules_it_and_keeps_the_fingerprint():
    columns = {"patient_id": [f"P{at}" for at in EACH], "patient_name": NAMES}
    table = table_with(columns, symbolic=("patient_id",))
    rows = rows_of(table, NO_GOAL)
    assert list(rows.attributes) == ["patient_id", "kg"] and rows.relation.people is None
    assert table.fingerprint == table_with(columns).fingerprint


def test_few_groups_are_not_taken_for_people():
    goal = Goal(group="site")
    few, many = (table_with({"site": [f"s{at % n}" for at in EACH]}, goal=goal) for n in (4, 15))
    assert rows_of(few, goal).relation.people is None and len(set(rows_of(many, goal).relation.people)) == 15


def test_a_table_of_nothing_but_names_is_refused_with_the_cause():
    with pytest.raises(MetalError, match=r"Beside 'name', there is no column.*names a person"):
        rows_of(table_with({"name": NAMES}, ignore=("kg",)), NO_GOAL)
