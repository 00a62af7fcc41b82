"""Judge one column by its heading and its values: does it only say who a row is about?"""

import re
from collections.abc import Callable

import numpy as np
import pandas as pd

from kb.reading import headings
from kb.reading.given_names import GIVEN_NAMES
from kb.reading.headings import ends_with, fold_words, is_exactly

LEAST_PEOPLE = 8  # fewer values are more likely kinds of people, such as tiers of members
_SURELY_MANY = 20  # values; a count or a scale of ratings rarely has more
_JUDGED_VALUES = 300
_MOSTLY = 0.5
_NEARLY_ALL = 0.9
_MOST_WORDS = 6  # on average; a longer text says more than who wrote it
# The share of the values that start with a listed given name. The list is short, so real names reach about half.
_NAMES_UNDER_ANY_HEADING = 0.35
_NAMES_UNDER_NAME = 0.1
_BUSINESSES = 0.25  # the share of the values with a word of business, from which all are taken for businesses
_EVEN_SIZES = 0.6  # the deviation of the rows per value over their mean; that of a count's values is higher
_LEAST_SERIAL = 1000  # a count's smallest value is hardly ever as high

_CONTACT = re.compile(
    r"[^@\s]+@[^@\s]+\.[^\W\d]{2,}"  # a mail address
    r"|(?<![\w.])\+(?:\d{10,15}|\d{1,3}[ (-][\d ()/-]{7,}\d)(?![\d.,])"  # an international phone number
    r"|^(?:1[ .-])?\(?\d{3}\)?[ .-]\d{3}[ .-]\d{4}$"  # a North American one
    r"|^\(?0\d{2,4}\)?[ /-]{1,3}\d{3,4} ?\d{3,4}$|^0\d(?:[ .]\d\d){4}$"  # a European one
    r"|^\d{3}-\d\d-\d{4}$"  # a social security number
    r"|^[A-Z]{2}\d\d(?: ?[A-Z\d]{4}){1,2}(?: ?\d{4}){2,5}(?: ?\d{1,3})?$"  # an IBAN
)
_PHONE_DIGITS = re.compile(r"\D*(?:\d[ ()./-]*){7,15}(?:\D.*)?")
_PERSON_CODE = re.compile(r"(?i)(?:mrn|pat|patient|nhs|emp|cust|customer|member|user|student)[-_ #]?\d+")
_CODE = re.compile(r"\D{0,12}\d+\D?|[\da-fA-F-]{8,}")
_TITLES = frozenset({"mr", "mrs", "ms", "miss", "dr", "prof", "herr", "frau", "mme", "sr", "sra"})
_BUSINESS = re.compile(
    r"(?i)&|'s\b|\b(?:inc|ltd|llc|plc|gmbh|ag|kg|sa|srl|bv|co|corp|company|group|store|shop|market|mart|bakery|cafe"
    r"|restaurant|hotel|bank|school|college|university|hospital|clinic|airport|station|street|road|park|centre|center)\b"
)


def names_people(heading: str, cells: pd.Series, *, is_about_people: bool) -> bool:
    """Whether the cells are people's names, numbers, phone numbers or mail addresses.

    `is_about_people` says that another column, such as a date of birth, shows the rows to be about people.
    """
    if cells.dtype.kind == "M" or (cells.dtype.kind == "f" and not _could_head_numbers(heading)):
        return False
    values = sample_values(cells)
    if len(values) < 2 or np.mean([value.count(" ") + 1 for value in values]) > _MOST_WORDS:
        return False
    if _share(values, _CONTACT.search) >= _MOSTLY or _share(values, _PERSON_CODE.fullmatch) >= _NEARLY_ALL:
        return True
    if ends_with(heading, headings.PHONE) and _share(values, _PHONE_DIGITS.fullmatch) >= _NEARLY_ALL:
        return True
    if ends_with(heading, headings.PERSON_NUMBER):
        return len(values) > 2  # `has_customer_id` is yes or no
    if _share(values, str.isdecimal) >= _NEARLY_ALL:
        return is_exactly(heading, headings.PERSON) and _are_serial_numbers(cells)
    return _are_names(heading, values, is_about_people)


def sample_values(cells: pd.Series) -> list[str]:
    """Some of the distinct values as text, or none if they are numbers that are not all whole and unsigned."""
    distinct = cells.dropna().unique()[:_JUDGED_VALUES]
    if cells.dtype.kind != "f":
        return list(map(str, distinct))
    return [f"{number:.0f}" for number in distinct] if (distinct == np.abs(np.floor(distinct))).all() else []


def are_businesses(values: list[str]) -> bool:
    """Whether these are the names of shops, firms or places."""
    return _share(values, _BUSINESS.search) >= _BUSINESSES


def _could_head_numbers(heading: str) -> bool:
    is_number = ends_with(heading, headings.PHONE) or ends_with(heading, headings.PERSON_NUMBER)
    return is_number or is_exactly(heading, headings.PERSON)


def _are_names(heading: str, values: list[str], is_about_people: bool) -> bool:
    if ends_with(heading, headings.PART_OF_A_NAME):
        return len(values) > 2
    if ends_with(heading, headings.THING) or are_businesses(values):
        return False
    if ends_with(heading, headings.PERSON_NAME):
        return len(values) > 2
    given_names = _share(values, _has_given_name)
    if len(values) < LEAST_PEOPLE:
        return given_names > _MOSTLY and _share(values, lambda value: " " in value) >= _NEARLY_ALL
    if is_exactly(heading, headings.PERSON):
        is_a_topic = fold_words(heading) == ["subject"]
        are_many_words = not is_a_topic and (len(values) >= _SURELY_MANY or given_names >= _NAMES_UNDER_NAME)
        return are_many_words or _share(values, _CODE.fullmatch) >= _NEARLY_ALL
    if is_exactly(heading, headings.ANY_NAME):
        return is_about_people or given_names >= _NAMES_UNDER_NAME
    return given_names >= _NAMES_UNDER_ANY_HEADING


def _has_given_name(value: str) -> bool:
    """Whether it reads like `Anna Abel`, `Abel, Anna` or `Dr Abel`."""
    words = fold_words(value.rpartition(",")[2].title())
    return bool(words) and (words[0] in GIVEN_NAMES or (words[0] in _TITLES and len(words) > 1))


def _are_serial_numbers(cells: pd.Series) -> bool:
    """Whether whole numbers under a heading like `patient` number the people, and do not count them."""
    sizes = cells.value_counts()
    numbers = pd.to_numeric(np.asarray(sizes.index), errors="coerce")
    if len(sizes) < LEAST_PEOPLE or sizes.median() < 2:
        return False
    is_even = bool(sizes.std() <= _EVEN_SIZES * sizes.mean())
    runs_from_one = bool(numbers.min() == 1 and len(sizes) >= _NEARLY_ALL * numbers.max())
    are_many = len(sizes) >= _SURELY_MANY
    return is_even + runs_from_one + are_many >= 2 or bool(numbers.min() >= _LEAST_SERIAL)


def _share(values: list[str], test: Callable[[str], object]) -> float:
    return sum(bool(test(value)) for value in values) / max(len(values), 1)
