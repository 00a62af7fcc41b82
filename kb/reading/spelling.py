"""What a single cell says."""

import re
import unicodedata
from decimal import Decimal

import numpy as np

MISSING_WORDS = ("", "?", "na", "n/a", "#n/a", "<na>", "nan", "null", "\\n")
# Among numbers or dates these are missing values too; among words they are levels.
PLACEHOLDERS = ("-", "--", "–", "—", ".", "..", "none", "nat", "n.a.")
INFINITIES = ("inf", "+inf", "-inf", "infinity", "+infinity", "-infinity", "∞", "-∞")
PADDING = " \t\r\n\0\xa0\u202f\u3000\ufeff\u200b"
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+")
_WHOLE_PART = r"\d*|[1-9]\d{0,2}(?:([.,' ])\d{3}(?:\1\d{3})*|(?:,\d\d)+,\d{3})"  # in threes, or the Indian way


def tidy(text: str) -> str:
    """Without differences that cannot be seen."""
    return unicodedata.normalize("NFC", text).replace("\xa0", " ")


def fold(text: str) -> str:
    """The same for spellings that differ only in letter case, spacing, Unicode form or a final full stop."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split()).removesuffix(".")


def split_words(name: str) -> set[str]:
    """The words of a column's name in lower case, be it written as order_date, OrderDate or Order date."""
    return {word.lower() for word in _WORD.findall(name)}


def number_label(number: float) -> str:
    return repr(float(number) + 0.0).removesuffix(".0")


def value_label(value: float | np.datetime64) -> str:
    """A number or a date as the name of a level."""
    if isinstance(value, np.datetime64):
        return str(np.datetime_as_string(value, "auto"))
    return number_label(value)


def read_number(text: str, decimal: str) -> tuple[float, str] | None:
    """The value and unit of "1.234,5", "($12)", "7 kg" or "45%". `decimal` settles 1,234 and 1.234."""
    text = unicodedata.normalize("NFKC", text).replace("\u2212", "-").replace("\u2013", "-").replace("\u2019", "'")
    found = re.fullmatch(
        r"(\(?[-+]?)((?:[A-Z]{0,2}\$|[€£¥₹₩₽₺₪]|[A-Z]{3} )?) ?(\(?-?)"  # a sign, before or after a currency
        r"([.,]?\d(?:[\d.,' ]*\d)?\.?)([eE][-+]?\d{1,3})?"
        r"(-?) ?((?:[%$€£¥₹₩₽₺₪]|°?[^\W\d_]{1,8}(?:/[^\W\d_]{1,3})?[23]?|°)?)(\)?)",
        text.strip(),
    )
    if not found:
        return None
    sign, currency, inner_sign, digits, exponent, minus, unit, bracket = found.groups("")
    if ("(" in sign + inner_sign) != bool(bracket):
        return None
    for mark in (decimal, "," if decimal == "." else "."):
        whole, _, fraction = digits.partition(mark)
        if re.fullmatch(_WHOLE_PART, whole) and (fraction.isdecimal() or not fraction):
            value = Decimal(re.sub(r"\D", "", whole) + "." + fraction + exponent)
            negative = bracket or "-" in sign + inner_sign + minus
            return float(value.scaleb(-2) if unit == "%" else value) * (-1 if negative else 1), currency.strip() + unit
    return None
