"""The parser, and the ranker's checks of its own settings."""

import contextlib
import pickle
import random

import pytest

from solver import MetalError, Ranker
from solver.dea.grammar import PreferenceError
from solver.dea.preferences import (
    Limit,
    Ordinal,
    TradeOff,
    parse_limit,
    parse_ordinal,
    parse_restriction,
    parse_trade,
)

NAMES = ("a", "b", "c", "test_time", "Cost (€/kg)", "a-b", "2020 sales", "7", "(net) gain", "owner's share")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a >= 2*b", [({"a": 1, "b": -2}, 0)]),
        ("2b≤a", [({"a": 1, "b": -2}, 0)]),
        ("2*(a + b)/4 <= c", [({"a": -0.5, "b": -0.5, "c": 1}, 0)]),
        ("-a + b*3 >= 1e-1", [({"a": -1, "b": 3}, 0.1)]),
        ("0.1 <= a <= .8", [({"a": 1}, 0.1), ({"a": -1}, -0.8)]),
        ("0.2 <= a/b <= 5", [({"a": 1, "b": -0.2}, 0), ({"a": -1, "b": 5}, 0)]),
        ("a/(a + b) >= 0.25", [({"a": 0.75, "b": -0.25}, 0)]),
        ("a == 100*b", [({"a": 1, "b": -100}, 0), ({"a": -1, "b": 100}, 0)]),
        ("Test Time >= cost(€/KG)", [({"test_time": 1, "Cost (€/kg)": -1}, 0)]),
        ("a-b >= 'a' - b", [({"a-b": 1, "a": -1, "b": 1}, 0)]),
        ('2020 sales >= 7*"7"', [({"2020 sales": 1, "7": -7}, 0)]),
        ("(net) gain >= owner's share", [({"(net) gain": 1, "owner's share": -1}, 0)]),
    ],
)
def test_restrictions(text, expected):
    restriction = parse_restriction(text, NAMES)
    assert [(dict(each.terms), each.least) for each in restriction.inequalities] == expected
    assert set(restriction.criteria) == {name for terms, _ in expected for name in terms}


@pytest.mark.parametrize(
    ("parse", "text", "expected"),
    [
        (parse_trade, "test_time=0.1:0.5", TradeOff("test_time", 0.1, 0.5, None)),
        (parse_trade, " TEST_TIME = 0 : 2 @ 10 ms ", TradeOff("test_time", 0, 2, 0.01)),
        (parse_trade, "a=3", TradeOff("a", 3, 3, None)),
        (parse_limit, "test_time<=0.05", Limit("test_time", "<=", 0.05)),
        (parse_limit, "test_time <= 2min", Limit("test_time", "<=", 120)),
        (parse_limit, "a <= 1.5 mb", Limit("a", "<=", 1.5e6)),
        (parse_limit, "a >= -0.5", Limit("a", ">=", -0.5)),
        (parse_ordinal, "a", Ordinal("a", "cook")),
        (parse_ordinal, "a:single=low < so so<'<5'", Ordinal("a", "single", ("low", "so so", "<5"))),
    ],
)
def test_trade_offs_limits_and_ordinals(parse, text, expected):
    assert parse(text, NAMES) == expected


@pytest.mark.parametrize(
    ("parse", "text", "column", "words"),
    [
        (parse_restriction, "", 1, "Expected a criterion or a number"),
        (parse_restriction, "a >= 2*tset_time", 8, "Did you mean 'test_time'"),
        (parse_restriction, "a >= 2 tset_time", 8, "Did you mean 'test_time'"),
        (parse_restriction, "a > b", 3, "Write >="),
        (parse_restriction, "a => b", 3, "Write >="),
        (parse_restriction, "a + b", 6, "Expected <=, >= or ="),
        (parse_restriction, "a*b >= 1", 2, "linear"),
        (parse_restriction, "a/b >= c", 5, "compared with a number"),
        (parse_restriction, "a/(b - c) >= 1", 2, "sum of weights"),
        (parse_restriction, "a/0 >= 1", 2, "zero"),
        (parse_restriction, "a >= a", 3, "restricts no weight"),
        (parse_restriction, "(a >= b", 4, "closing bracket"),
        (parse_restriction, "a >= 'b", 6, "never closed"),
        (parse_restriction, "a >= 1e999", 6, "too large"),
        (parse_restriction, "(" * 999 + "a", 22, "too deeply"),
        (parse_trade, "a=0.5:0.1", 3, "write 0.1:0.5"),
        (parse_trade, "a=-1:2", 3, "0 or more"),
        (parse_trade, "a=1:2:3", 6, "nothing more"),
        (parse_limit, "a=1", 2, "<= or >="),
        (parse_limit, "a<=3 days", 6, "no unit 'days'"),
        (parse_ordinal, "a:binary", 3, "'cook' or 'single'"),
        (parse_ordinal, "a=low<high<Low", 12, "twice"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else None,
)
def test_errors_point_at_the_spot(parse, text, column, words):
    with pytest.raises(PreferenceError, match=words) as refusal:
        parse(text, NAMES)
    _, echo, caret = str(refusal.value).split("\n")
    assert refusal.value.column == column
    assert caret.index("^") == len(echo) - len(text) + column - 1
    assert str(pickle.loads(pickle.dumps(refusal.value))) == str(refusal.value)


def test_any_text_is_parsed_or_refused():
    words = [*NAMES, *"+-*/()<>=:@'\" 0.e", "<=", ">=", "1e308", "2", "ms", "²", "\n"]
    rng = random.Random(0)
    parsed = 0
    for _ in range(700):
        text = rng.choice(["a=", "a>=", ""]) + "".join(rng.choices(words, k=rng.randint(0, 5)))
        for parse in (parse_restriction, parse_trade, parse_limit, parse_ordinal):
            with contextlib.suppress(PreferenceError):
                parse(text, NAMES)
                parsed += 1
    assert parsed > 20


def test_names_that_differ_only_in_case_must_be_typed_exactly():
    assert parse_restriction("Cost >= cost", ["cost", "Cost"]).criteria == ("Cost", "cost")
    with pytest.raises(PreferenceError, match="could be 'cost' or 'Cost'"):
        parse_restriction("COST >= 1", ["cost", "Cost"])


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"model": "ccr"}, "no model 'ccr'"),
        ({"outputs": ("a",)}, "'a' is named twice"),
        ({"inputs": (), "model": "radial"}, "at least one input"),
        ({"prefer": ("a >= 0.1",), "model": "universal-additive"}, "takes no bounds"),
        ({"trade": ("a=1:2",), "rts": "crs"}, "Trade-offs need"),
        ({"trade": ("a=1:2",), "model": "super"}, "Trade-offs need"),
        ({"trade": ("c=1:2",)}, "priced in points of 'c'"),
        ({"trade": ("a=1:2", "A=2:3")}, "two trade-offs"),
        ({"trade": ("d=1:2@1",)}, "Only a cost has a floor"),
        ({"trade": ("a=1:2",), "ordinal": ("c",)}, "numeric output"),
        ({"floors": (("a", -1),)}, "floor of 'a'"),
        ({"floors": (("z", 1),)}, "no criterion 'z'"),
        ({"quality": "a"}, "no output 'a'"),
        ({"ordinal": ("d", "d:single")}, "ordinal twice"),
    ],
)
def test_a_ranker_refuses_settings_that_do_not_fit(settings, words):
    with pytest.raises(MetalError, match=words):
        Ranker(**{"inputs": ("a", "b"), "outputs": ("c", "d")} | settings)


def test_rankers_with_the_same_settings_are_one_key():
    assert len({Ranker(["a"], ["c"], trade=["a=1:2"]), Ranker(("a",), ("c",), trade=("a=1:2",))}) == 1
