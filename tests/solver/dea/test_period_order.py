"""Periods in order of time. The truth comes from the dates that the labels were made of."""

import numpy as np
import pandas as pd
import pytest

import solver
from solver.dea.periods import order_periods


def order(labels, column="period"):
    return list(order_periods(labels, ["A"] * len(labels), column)[0])


def label_dates(start, count, step, form):
    dates = pd.date_range(start, periods=count, freq=step)
    return [date.strftime(form.replace("%q", str(date.quarter))) for date in dates]


def test_growth_over_the_new_year_is_growth_and_the_order_is_said():
    months = np.repeat(["November", "December", "January"], 2)
    table = {"unit": ["A", "B"] * 3, "month": months, "staff": [1, 2] * 3, "sales": [2, 3, 4, 6, 6, 9]}
    ranked = solver.rank(table, "staff", "sales", period="month")
    assert [change.change for change in ranked.changes] == pytest.approx([2, 2, 1.5, 1.5])
    assert "in the order 'November', 'December', 'January'." in ranked.notes[0]


@pytest.mark.parametrize(
    ("step", "form", "column", "length"),
    [
        ("MS", "%B", "when", 12),
        ("MS", "%b.", "when", 12),
        ("MS", "%m", "Month", 12),
        ("MS", "M%m", "when", 12),
        ("QS", "Q%q", "when", 4),
        ("QS", "%q", "fiscal_quarter", 4),
        ("D", "%A", "when", 7),
        ("D", "%a", "when", 7),
        ("W", "Week %V", "when", 52),
        ("W", "%V", "week no", 52),
    ],
)
def test_a_run_from_any_start_keeps_the_tables_order(step, form, column, length):
    year = label_dates("2023-01-02", 2 * length, step, form)
    for start in range(length):
        for count in (2, 3, 4, length):
            labels = year[start : start + count]
            assert order(labels, column) == labels
            could_be_in_order = labels[::-1] in (sorted(labels), ["January", "December"], ["Jan.", "Dec."])
            assert could_be_in_order or order(labels[::-1], column) == labels


@pytest.mark.parametrize(
    ("start", "count", "step", "form"),
    [
        ("2023-11-01", 3, "MS", "%B"),
        ("2023-02-01", 3, "MS", "%B"),
        ("2023-09-01", 9, "MS", "%b"),
        ("2023-01-01", 12, "MS", "%B"),
        ("2023-12-11", 6, "W", "W%V"),
        ("2020-12-11", 6, "W", "W%V"),
        ("2024-01-05", 4, "D", "%A"),
        ("2023-09-01", 18, "MS", "%b-%y"),
        ("1999-09-01", 6, "MS", "%b %y"),
        ("2023-09-01", 6, "MS", "%m.%Y"),
        ("2023-07-01", 6, "QS", "Q%q FY%y"),
        ("2023-07-01", 6, "QS", "FY%y-Q%q"),
        ("2023-07-01", 6, "QS", "%qQ%y"),
    ],
)
def test_a_table_that_is_sorted_by_label_is_put_in_order_of_time(start, count, step, form):
    labels = label_dates(start, count, step, form)
    assert order(sorted(labels)) == labels


@pytest.mark.parametrize(
    "text",
    [
        "51|52|1|2",
        "52|1",
        "P12|P13|P1",
        "FY98|FY99|FY00|FY01",
        "Autumn|Winter|Spring",
        "4th quarter|1st quarter",
        "H2|H1",
        "Sept|Dec|Mar|June",
        "October|January|August",
        "January|December",
        "January|November|December",
        "Q1|Q3|Q4",
        "FY23 Nov|FY23 Dec|FY23 Jan|FY24 Apr",
        "Dec 2023/24|Jan 2023/24|Apr 2024/25",
        "Nov 23|Nov 30|Dec 07",
        "Dec 01|Jan 01",
        "2023-12 Dec|2024-01 Jan",
    ],
)
def test_a_table_in_order_of_time_stays_so(text):
    assert order(text.split("|")) == text.split("|")


@pytest.mark.parametrize(
    ("column", "text"), [("week", "1|2|4|52"), ("month", "0|6|12"), ("month", "1|12|24"), ("wave", "1|4")]
)
def test_numbers_that_count_from_a_start_do_not_wrap(column, text):
    assert order(text.split("|"), column) == text.split("|")
    assert order(text.split("|")[::-1], column) == text.split("|")


@pytest.mark.parametrize("text", ["Q3|Q4|Q1|Q2", "before|during|after"])
def test_a_table_that_is_sorted_by_unit_may_start_with_a_newcomer(text):
    periods = text.split("|")
    units = ["New"] * 2 + ["Old"] * len(periods)
    assert list(order_periods(periods[-2:] + periods, units, "when")[0]) == periods


def test_shuffled_rows_do_not_move_the_start_of_the_year():
    labels = ["Q3", "Q4", "Q1", "Q2", "Q2", "Q1", "Q4", "Q3"]
    assert order_periods(labels, ["A"] * 4 + ["B"] * 4, "when")[0] == ("Q1", "Q2", "Q3", "Q4")
