"""A validator's way through the workbook: it reads the file alone, and takes every constant from its cells."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import kb
from kb.appraisal.additive import AdditiveModel
from kb.appraisal.points import tabulate_points
from kb.appraisal.scorecards import scorecards
from kb.service import Destination
from kb.steps.logistic import MonotoneLogistic
from kb.trials.folds import trial_problem
from kb.types.request import NO_GOAL, Goal
from metal_tui.output.workbook import write_workbook
from metal_tui.report.points_workbook import points_tabs
from tests.later import delivered
from tests.learning import table_of

pytestmark = pytest.mark.filterwarnings("ignore")

NUMBER = r"(\d+(?:\.\d+)?(?:e-?\d+)?)"
CYCLES = {
    "hour of the day": lambda time: time.hour + time.minute / 60,
    "day of the week from Monday": lambda time: time.isoweekday(),
    "day of the month": lambda time: time.day,
    "day of the year": lambda time: time.day_of_year,
}


def loans(n_rows, seed, target="bad", spread=1):
    random = np.random.RandomState(seed)
    frame = pd.DataFrame(
        {
            "income": np.where(random.uniform(size=n_rows) < 0.1, np.nan, random.lognormal(7, spread, n_rows).round(2)),
            "rate": random.choice([1, 2, 3, 4], n_rows, p=[0.14, 0.23, 0.13, 0.5]),
            "owner": random.randint(2, size=n_rows),
            "purpose": random.choice(
                ["car", "empty", "=tv", None, f"rare{seed}"], n_rows, p=[0.4, 0.3, 0.2, 0.09, 0.01]
            ),
            "opened": pd.Timestamp("2021") + pd.to_timedelta(random.randint(900 * 24 * spread, size=n_rows), "h"),
            "years": random.uniform(0.2, 1, n_rows).round(2),
        }
    )
    risk = (frame.rate - 3) * (frame.purpose == "car") - np.log(frame.income.fillna(500) / 1000) + frame.owner
    risk += (frame.opened.dt.day_of_week > 4) + random.normal(size=n_rows)
    targets = {
        "bad": np.where(risk > 1.5, "yes", "no"),
        "grade": np.select([risk > 1.5, risk > 0], ["c", "b"], "a"),
        "loss": np.maximum(100 * risk + 100, 0).round(1),
        "claims": random.poisson(frame.years * np.exp(risk / 3 + 1)) * 10.5,
    }
    return frame.assign(**{target: targets[target]})


def read_cell(row, name):
    column, _, cycle = name.removesuffix(")").partition(" (")
    return CYCLES[cycle](row[column]) if cycle else row[column]


def measure_distance(value, edge):
    return (value - pd.Timestamp(edge)) / pd.Timedelta(days=1) if isinstance(value, pd.Timestamp) else value - edge


def choose_band(bands, value):
    """The one of these pairs of a condition and a value that fits."""
    if pd.isna(value):
        return next(band for band in bands if band[0] == "is empty")
    fitting = [band for band in bands if band[0] in ("is under", "is anything else", "by formula")]
    fitting += [band for band in bands if band[0] == "is from" and measure_distance(value, band[1]) >= 0]
    return [*fitting, *(band for band in bands if band == ("is", value))][-1]


def work_out(book, row):
    steps = " ".join(step for (step,) in book["Steps"][1:])
    header, start, *lines = book["Points"]
    n_sums = sum(name.startswith("Points") for name in header)
    sums = np.array(start[4 : 4 + n_sums], dtype=float)
    for name in dict.fromkeys(line[0] for line in lines):
        own = {(line[1], line[2]): line[4:] for line in lines if line[0] == name}
        band = choose_band(list(own), value := read_cell(row, name))
        points, slopes = own[band][:n_sums], own[band][n_sums : 2 * n_sums]
        sums += points
        if any(slopes):
            distance = measure_distance(value, band[1])
            if band[0] == "by formula":
                z = distance / own[band][-1]
                distance = z / np.sqrt(1 + (z / float(re.search(rf"\(z / {NUMBER}\)", steps)[1])) ** 2)
            sums += np.array(slopes) * distance
    for pair in {(line[0], line[3]) for line in book.get("Pairs", [])[1:]}:
        own = {(tuple(line[1:3]), tuple(line[4:6])): line[6:] for line in book["Pairs"] if (line[0], line[3]) == pair}
        sums += own[
            tuple(choose_band(list(dict.fromkeys(key[at] for key in own)), read_cell(row, pair[at])) for at in (0, 1))
        ]
    if "Classes" not in book:
        amount = np.exp(sums[0]) if "EXP(the sum)" in steps else sums[0]
        amount = max(amount, 0) if "or 0 if that is more" in steps else amount
        return amount * row.years if "Times the row's 'years'" in steps else amount
    if divisor := re.search(rf"sum / {NUMBER}", steps):
        sums /= float(divisor[1])
    odds = np.exp(np.append(sums, 0) if n_sums == 1 else sums)
    if damping := re.search(rf"\(p \+ {NUMBER}\)\^{NUMBER}", steps):
        odds = (odds / odds.sum() + float(damping[1])) ** float(damping[2])
    factor, floor = map(float, found.groups()) if (found := re.search(rf"{NUMBER} × p \+ {NUMBER}", steps)) else (1, 0)
    return {
        label: factor * share + floor for (label, _), share in zip(book["Classes"][1:], odds / odds.sum(), strict=True)
    }


def read_book(path):
    from python_calamine import CalamineWorkbook

    book = CalamineWorkbook.from_path(path)
    return {name: book.get_sheet_by_name(name).to_python() for name in book.sheet_names}


def open_model(model, frame, goal):
    rows = trial_problem(table_of(frame, frame.columns[-1], goal=goal), goal).rows
    (pipeline,) = model.predictor.pipelines
    if goal.exposure:
        rows, pipeline = rows.without(goal.exposure), pipeline.pipeline_
    return AdditiveModel(pipeline, rows, model.predictor.positive), rows


@pytest.mark.parametrize(
    ("algorithm", "target", "metric", "goal"),
    [
        ("ebm", "bad", "roc_auc", NO_GOAL),
        ("logistic_regression", "bad", "roc_auc", Goal(decreasing=("income",), increasing=("years",))),
        ("spline_gam", "loss", None, NO_GOAL),
        ("lda", "grade", None, NO_GOAL),
        ("naive_bayes", "bad", None, NO_GOAL),
        ("glm", "claims", "poisson", Goal(exposure="years")),
    ],
)
def test_any_prediction_can_be_worked_out_from_the_workbook(algorithm, target, metric, goal, tmp_path):
    frame = loans(300, 0, target)
    model = delivered(frame, target, algorithm, metric, goal)
    additive, rows = open_model(model, frame, goal)
    tables = tabulate_points(additive, rows, model.predictor.rule, goal.exposure)
    write_workbook(Destination(tmp_path / "model.xlsx", "workbook"), points_tabs(tables, "Loans"))
    book = read_book(tmp_path / "model.xlsx")
    later = loans(25, 1, target, spread=3)
    later.loc[:2, "purpose"], later.loc[3, ["rate", "owner", "opened"]] = "boat", None
    by_hand = [work_out(book, row) for _, row in later.iterrows()]
    is_curved = algorithm in ("spline_gam", "naive_bayes", "lda", "logistic_regression")  # the last two in their hours
    if "Classes" in book:
        shares = pd.DataFrame(by_hand)
        np.testing.assert_allclose(shares[model.classes_], model.predict_proba(later), atol=3e-4 if is_curved else 1e-9)
        assert list((shares * pd.Series(dict(book["Classes"][1:]))).idxmax(axis=1)) == list(model.predict(later))
    else:
        np.testing.assert_allclose(
            by_hand, model.predict(later), atol=1e-3 * frame[target].std() if is_curved else 1e-7
        )
    assert ("Pairs" in book) == (algorithm == "ebm")

    card = scorecards(additive, rows, model.predictor.positive)[0]
    if algorithm == "ebm":
        assert (
            card.shares["rate"]["3"] == pytest.approx((frame.rate == 3).mean())
            and len(card.shapes["income"].points) > 100
        )
        assert {"rate", "purpose"} in [{pair.first, pair.second} for pair in card.pairs]


@pytest.mark.few_datasets
def test_the_command_writes_the_delivered_model_and_refuses_a_tree(base, metal, customers, customers_csv, tmp_path):
    model = kb.fit(customers_csv, algorithm="logistic_regression", decreasing="age", kb=base.path)
    metal("report", "customers", "-o", tmp_path / "model.xlsx")
    book = read_book(tmp_path / "model.xlsx")
    assert work_out(book, customers.iloc[0])["yes"] == pytest.approx(model.predict_proba(customers[:1])[0, 1])
    assert "age" not in [line[0] for line in book["Points"]]  # its effect truly rises, so it is held at none
    kb.choose("customers", "shallow_tree", kb=base.path)
    assert "shallow_tree is not one" in metal("report", "customers", "-o", tmp_path / "tree.xlsx", status=1).stderr
    assert not (tmp_path / "tree.xlsx").exists()


def test_the_monotone_logistic_regression_is_the_usual_one_where_no_direction_binds():
    random = np.random.RandomState(0)
    X, weights = random.normal(size=(200, 2)), random.uniform(size=200)
    y = (X @ [1, -1] + random.normal(size=200) > 0).astype(int)
    ours = MonotoneLogistic(directions=(1, -1)).fit(X, y, weights)
    np.testing.assert_allclose(
        ours.predict_proba(X), LogisticRegression().fit(X, y, weights).predict_proba(X), atol=2e-3
    )
