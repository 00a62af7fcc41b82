"""Find the columns that only name a person, and the one that tells the table's people apart.

They stay among the table's attributes, so its fingerprint is unchanged and they can still group its rows.
`kb.trials.rows` keeps them from every model.
"""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from kb.reading import headings
from kb.reading.person_signs import LEAST_PEOPLE, are_businesses, names_people, sample_values
from kb.types.table import Column, Table
from solver.errors import Note, Remedy
from solver.names import listed

_REASON = "names a person"
_NEARLY_ALL = 0.9
_LEAST_PEOPLE_IN_A_GROUP = 3
_ROWS_OF_A_CROWD = 10
_LEAST_REPEATS = 1.5  # rows per value, below which any two columns seem to go together
_LEAST_DIGITS = 7  # of a number that is too long for an age, a weight or most salaries
_LEAST_SERIAL = 1000  # below it, a dense run of numbers may be ages or heights
_DENSE_RUN = 0.5  # the share of a run of numbers that are in use


def mark_person_columns(table: Table, asked: Collection[str]) -> Table:
    """The table with its reading's `person_columns` and `person_key`, and a note on them.

    A column whose role the user has `asked` for is never marked.
    """
    attributes = table.attributes
    is_about_people = any(headings.ends_with(name, headings.TRAIT_OF_A_PERSON) for name in table.reading.names)
    found = [name for name in attributes if names_people(name, attributes[name], is_about_people=is_about_people)]
    if not found:
        return table
    key = _find_person_key(attributes, found)
    aliases = [name for name in attributes if key and _is_alias(attributes[name], attributes[key])]
    if any(name in asked for name in aliases):  # the user wants each person learned, which counting people would undo
        key = None
    marked = [name for name in attributes if name in {*found, *aliases} and name not in asked]
    if not marked:
        return table
    note = Note(
        f"{listed(marked)}: left out, so that no model or report holds a person's name, number or address.",
        Remedy("To learn from one all the same, make it symbolic", "as_symbolic", marked[0]),
    )
    leads = tuple(f"{listed([name])}: " for name in marked)  # other notes on these columns may quote a cell
    return replace(
        table,
        reading=replace(table.reading, person_columns=tuple(marked), person_key=key),
        columns=tuple(Column(each.name, "ignored", _REASON) if each.name in marked else each for each in table.columns),
        notes=(*(other for other in table.notes if not other.startswith(leads)), note),
    )


def may_name_people(table: Table, name: str) -> bool:
    """Whether a value of this column may stand for fewer than three people. In doubt it does."""
    reading = table.reading
    if name in reading.person_columns or headings.ends_with(name, headings.OF_A_PERSON):
        return True
    if key := reading.person_key:
        return bool(table.attributes.groupby(name, observed=True)[key].nunique().min() < _LEAST_PEOPLE_IN_A_GROUP)
    if headings.ends_with(name, headings.THING):
        return False
    by_group = table.attributes.groupby(name, observed=True)
    traits = [each for each in table.attributes if headings.ends_with(each, headings.TRAIT_OF_A_PERSON)]
    if by_group.size().median() >= _ROWS_OF_A_CROWD and any(by_group[each].nunique().median() > 1 for each in traits):
        return False  # one person has one sex and one date of birth
    words = [word for heading in reading.names for word in headings.fold_words(heading)]
    return bool(reading.person_columns) or any(map(headings.HINT_OF_A_PERSON.fullmatch, words))


def _find_person_key(attributes: pd.DataFrame, names: list[str]) -> str | None:
    """The one of these columns that tells most people apart. None if they are few, or are only a shop's contacts."""
    key = max(names, key=lambda name: attributes[name].nunique())
    if attributes[key].nunique() < LEAST_PEOPLE:
        return None
    if any(headings.ends_with(name, headings.SUBJECT) for name in names):
        return key
    for name, cells in attributes.items():
        if name not in names and _names_things(str(name), cells) and _determines(cells, attributes[key]):
            return None
    return key


def _names_things(heading: str, cells: pd.Series) -> bool:
    if headings.ends_with(heading, headings.THING):
        return True
    return headings.is_exactly(heading, headings.ANY_NAME) and are_businesses(sample_values(cells))


def _is_alias(cells: pd.Series, key: pd.Series) -> bool:
    """Whether the cells are another name for each person of the key, and not a measurement of that person."""
    if cells.dtype.kind == "M" or (cells.dtype.kind == "f" and not _look_like_serials(sample_values(cells))):
        return False
    return _determines(cells, key) and _determines(key, cells)


def _look_like_serials(values: list[str]) -> bool:
    if len(set(map(len, values))) != 1:
        return False
    numbers = np.array(values, dtype=float)
    is_dense_run = numbers.min() >= _LEAST_SERIAL and len(numbers) >= _DENSE_RUN * np.ptp(numbers)
    return bool(len(values[0]) >= _LEAST_DIGITS or is_dense_run)


def _determines(first: pd.Series, second: pd.Series) -> bool:
    """Whether the first column's values repeat, and nearly each goes with one value of the second."""
    is_known = first.notna() & second.notna()
    first_codes, first_values = pd.factorize(first[is_known])
    second_codes, second_values = pd.factorize(second[is_known])
    n_pairs = len(pd.unique(first_codes * len(second_values) + second_codes))
    return 0 < _LEAST_REPEATS * len(first_values) <= len(first_codes) and len(first_values) >= _NEARLY_ALL * n_pairs
