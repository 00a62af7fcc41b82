"""Guess which column of a table of units holds their names and their periods, and the role of each criterion."""

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from kb.reading.dates import date_format
from kb.reading.strict import StrictTable
from kb.types.units import CRITERION_ROLES, UnitColumn, UnitRole
from solver.dea.checks import MOST_COOK_LEVELS
from solver.dea.periods import is_about_time, period_label, propose_period
from solver.errors import MetalError, Remedy
from solver.names import counted, quoted

_WORDS: dict[UnitRole, str] = {
    "cost": """area asset bed budget capital consumption cost debt delay deviation doctor downtime duration employee
        energy error expenditure expense fee floor fte fuel headcount hour input labor labour latency logloss loss mae
        maintenance manpower mape material memory minute mse nurse opex overhead parameter payroll personnel price rent
        rental risk rmse runtime salary second size space spend spending staff storage teacher teller time turnaround
        wage wait worker""",
    "benefit": """account accuracy admission auc benefit client coverage customer deposit earning efficiency f1 gain
        graduate growth income inpatient loan margin order outpatient output passenger patient precision production
        profit quality r2 rating recall retention revenue safety sale satisfaction saving score sold speed throughput
        transaction turnover understandability uptime visit visitor yield""",
    "by-product": """accident churn co2 complaint death defect dropout emission failure incident infection injury
        mortality pollution readmission scrap waste""",
    "ignored": "code date id index key lat latitude lon longitude month nr phone postcode rank seed year zip",
}
_ROLE_OF_WORD = {word: role for role, words in _WORDS.items() for word in words.split()}
_ROLE_OF_PREFIX: dict[str, UnitRole] = {"in": "cost", "input": "cost", "out": "benefit", "output": "benefit"}
_LABEL = re.compile(r"(?i)(.*[\W_])?(id|no|nr|code|name)\W*|#|branch|dmu|shop|site|store|unit")
_SCALE = (
    "no",
    "none",
    "very low",
    "bad",
    "poor",
    "low",
    "small",
    "fair",
    "mid",
    "medium",
    "average",
    "good",
    "high",
    "large",
    "very good",
    "very high",
    "excellent",
    "yes",
)


def guess_columns(table: StrictTable) -> list[UnitColumn]:
    columns = [_by_itself(table, name) for name in table.names]
    names = [column for column in columns if column.role == "names"]
    # Words name a unit better than a number does.
    chosen = min(names, key=lambda column: not (column.words or column.fault), default=None)
    spare = {column.name: replace(column, role="ignored", reason="another label") for column in names}
    has_worded_names = chosen is not None and bool(chosen.words or chosen.fault)
    panel = {} if has_worded_names else _panel_columns(table, columns)
    if chosen and not panel:
        del spare[chosen.name]
    return _by_position([(spare | panel).get(column.name, column) for column in columns])


def _panel_columns(table: StrictTable, columns: list[UnitColumn]) -> dict[str, UnitColumn]:
    """The columns of the names and of the periods in those roles, if names repeat beside a year or date."""
    # A period may be headed by any word, but not by one that is known to mean a criterion.
    open_columns = {column.name: column for column in columns if column.role == "ignored" or not column.reason}
    in_words = [name for name, column in open_columns.items() if column.words or (column.fault and not column.unsure)]
    in_numbers = [name for name in open_columns if _LABEL.fullmatch(name) or name in table.names[:2]]
    found = find_panel(table, [*in_words, *in_numbers], list(open_columns))
    if found is None:
        return {}
    names, period = found
    return {
        names: replace(open_columns[names], role="names", reason="once in each period", unsure=False),
        period: replace(open_columns[period], role="period", reason="the names repeat", unsure=False),
    }


def _by_itself(table: StrictTable, name: str) -> UnitColumn:
    """A column of numbers that its name does not explain comes back unsure, with no reason."""
    cells = table.text(name)
    values = tuple(dict.fromkeys(filter(None, cells)))
    column = UnitColumn(name, "ignored", "", examples=values[:3])
    is_distinct = len(values) == len(cells)
    try:
        numbers = table.numbers(name)
    except MetalError as error:
        if 2 * sum(bool(re.fullmatch(r"\W*[\d., ]+\W*", value)) for value in values) > len(values):
            return replace(column, reason="a cell is unclear", unsure=True, fault=error.note)
        return _of_words(column, values, is_distinct, error.note)
    if missing := numbers.count(None):
        fault = (
            f"Line {table.line(numbers.index(None)):,} has no value in {quoted(name)}. Fill it in to use the column."
        )
        return replace(column, reason=counted(missing, "empty cell"), unsure=bool(values), fault=fault)
    counts_rows = name == table.names[0] and numbers == list(range(1, len(numbers) + 1))
    role, word = _by_name(name)
    if is_distinct and (_LABEL.fullmatch(name) or (counts_rows and role in (None, "ignored"))):
        return replace(column, role="names", reason="numbers the rows")
    if len(values) == 1 < len(cells):
        return replace(column, reason="the same in all rows")
    if role is None:
        return replace(column, role="cost", unsure=True)
    return replace(column, role=role, reason=f"the word {word!r}")


def _of_words(column: UnitColumn, values: tuple[str, ...], is_distinct: bool, fault: str) -> UnitColumn:
    if len(values) > MOST_COOK_LEVELS:
        column = replace(column, fault=fault)
    elif all(value.casefold() in _SCALE for value in values) and len(values) > 1:
        words = sorted({value.casefold() for value in values}, key=_SCALE.index)
        column = replace(column, words=tuple(words))
        role, word = _by_name(column.name)
        if role in CRITERION_ROLES:
            return replace(column, role=role, reason=f"the word {word!r}", order=" < ".join(words))
        return replace(column, reason="levels, such as low", unsure=True)
    else:
        column = replace(column, words=values)
    if is_distinct:
        return replace(column, role="names", reason="differs in each row")
    return replace(column, reason="words")


def _by_name(name: str) -> tuple[UnitRole | None, str]:
    """The last word that is known decides, so sales staff are a cost. So is the cost of sales."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", name).casefold()
    words = re.findall(r"\w+", spaced)
    if len(words) > 1 and words[0] in _ROLE_OF_PREFIX:
        return _ROLE_OF_PREFIX[words[0]], words[0]
    if words[:1] == ["re"] and len(words) > 1:
        return _by_name("".join(words[:2]))  # re-admissions are no admissions
    # What follows such a word, or stands in brackets, only qualifies: sales per employee, revenue (last year).
    head = re.findall(r"\w+", re.split(r"\b(?:of|per|in|by|for|last|this)\b|[(/\[]", spaced)[0])
    for word in (*reversed(head), *words):
        for form in (word, word.removesuffix("s"), re.sub("ies$", "y", word), word.removesuffix("es")):
            if form in _ROLE_OF_WORD:
                return _ROLE_OF_WORD[form], word
    return None, ""


def _by_position(columns: list[UnitColumn]) -> list[UnitColumn]:
    """Tables tend to list what goes in before what comes out."""
    criteria = [at for at, column in enumerate(columns) if column.role in ("cost", "benefit")]
    benefits = [at for at in criteria if columns[at].role == "benefit"]
    known_costs = [at for at in criteria if columns[at].role == "cost" and columns[at].reason]
    for at in criteria:
        if not columns[at].reason:
            is_late = at > benefits[0] if benefits else at == criteria[-1]
            role: UnitRole = "benefit" if is_late and at > max(known_costs, default=-1) else "cost"
            columns[at] = replace(columns[at], role=role, reason="by its place")
    return columns


def find_panel(table: StrictTable, names: Sequence[str], periods: Sequence[str]) -> tuple[str, str] | None:
    """The first of `names` whose values repeat beside a year or date among `periods`, and that column."""
    times = {column: period_labels(table, column) for column in periods if _holds_time(table, column)}
    for name in names if times else ():
        units = table.text(name)
        if name not in times and len(set(units)) < len(units) and (period := propose_period(units, times)):
            return name, period
    return None


def period_labels(table: StrictTable, column: str) -> list[str]:
    """The column's cells as the ranker names periods. An empty cell is empty text."""
    return [period_label(text or "") for text in table.text(column)]


def order_of_dates(labels: Sequence[str], column: str, date_order: str | None) -> list[str]:
    """The distinct labels in order of time if all are dates with a day, such as 31/01/2024, and else none."""
    distinct = list(dict.fromkeys(labels))
    readings = [_sorted_as_dates(distinct, order) for order in ([date_order] if date_order else ("dmy", "mdy"))]
    orders = [reading for reading in readings if reading]
    if any(order != orders[0] for order in orders):
        raise MetalError(
            f"The order of the dates in {quoted(column)}, such as {quoted(distinct[0])}, depends on whether the day "
            "or the month comes first.",
            Remedy("Say which", "date_order", "dmy"),
        )
    return orders[0] if orders else []


def _holds_time(table: StrictTable, column: str) -> bool:
    return is_about_time(column, [text for text in set(table.text(column)) if text])


def _sorted_as_dates(labels: list[str], order: str) -> list[str]:
    try:
        dates = {label: datetime.strptime(label, date_format(label, order) or "") for label in labels}
        return sorted(labels, key=dates.__getitem__)
    except (ValueError, TypeError):  # one is no date, or only some have a time zone
        return []
