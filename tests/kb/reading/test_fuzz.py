"""Whatever a file holds, it is read or refused in plain words. `FUZZ_ROUNDS=3000` makes a longer search."""

import os
import random

import numpy as np
import pytest

from kb.reading.applying import NewRows
from kb.reading.load import read_table
from kb.types.request import DataRequest
from solver.errors import MetalError

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 32))
SPELLINGS = {
    "number": ["{n}", "-{n}.5", "{n},5", "1,{n:03}.25", "${n}", "{n} kg", "({n})", "{n}%", "{n}e3", "1 {n:03}"],
    "date": ["2024-03-{n:02}", "{n}/3/24", "{n} Mar 2024", "2024-03-{n:02}T10:00+02:00", "2024Q1", "March {n}, 2024"],
    "duration": ["{n} days 01:00:00", "{n}:30:00", "PT{n}M", "{n}h 5m"],
    "word": ["a{n}", "yes", "some words about {n} things"],
}
SPLINTERS = [
    *"\"',;\t|%{}[]:-+.e09 \n\r\x00\\@?TZ/",
    "9" * 30,
    "1e999",
    "NaN",
    "\ufeff",
    "\u0663",
    "\xb2",
    "İ",
    "24:00",
    "0000",
]


def spoiled(text, chance, most):
    for _ in range(chance.randint(1, most)):
        at = chance.randrange(len(text) + 1)
        text = text[:at] + chance.choice(["", *SPLINTERS]) + text[at + chance.choice([0, 0, 1, 5]) :]
    return text


def columns(chance):
    spellings = [chance.choice(SPELLINGS[kind]) for kind in chance.choices(list(SPELLINGS), k=3)]
    return [[spelling.format(n=n % 9 + 1) for n in range(24)] for spelling in spellings] + [["p", "q"] * 12]


def as_csv(rows, chance):
    return "\n".join(chance.choice([","] * 200 + [";"]).join(f'"{c}"' for c in row) for row in ["abcy", *rows])


def as_arff(rows, chance):
    kinds = ["numeric", 'date "yyyy-MM-dd"', "string", "{p,q}"]
    head = "".join(f"@attribute {name} {kind}\n" for name, kind in zip("abcy", kinds, strict=True))
    return f"@relation r\n{head}@data\n" + "\n".join(
        f"{n},2024-03-{n + 1:02},'{r[2]}',{r[3]}" for n, r in enumerate(rows)
    )


def as_jsonl(rows, chance):
    return "\n".join(f'{{"a": {n}, "b": "{r[1]}", "c": [{n}], "y": "{r[3]}"}}' for n, r in enumerate(rows))


def read_or_refused(request, frame=None):
    """Whether it was read. What was read is finite, and can be read again as new rows."""
    try:
        table = read_table(request, frame)
        assert not np.isinf(table.attributes.select_dtypes("number")).any(axis=None)
        assert (
            sum(len(batch.attributes) for batch in NewRows(table.reading, frame or request.source)) >= table.n_examples
        )
    except MetalError:
        return False
    return True


@pytest.mark.parametrize("write", [as_csv, as_arff, as_jsonl])
def test_a_damaged_file(write, tmp_path):
    path, outcomes = tmp_path / f"data.{write.__name__[3:]}", []
    for seed in range(ROUNDS):
        chance = random.Random(seed)
        path.write_text(spoiled(write(list(zip(*columns(chance), strict=True)), chance), chance, 3), newline="")
        try:
            outcomes.append(read_or_refused(DataRequest(str(path))))
        except Exception as error:
            error.add_note(f"seed {seed}")
            raise
    assert any(outcomes) and not all(outcomes)


def test_damaged_cells():
    outcomes = []
    for seed in range(2 * ROUNDS):
        chance = random.Random(seed)
        share = chance.choice([0.05, 0.05, 1])
        cells = [
            [spoiled(c, chance, 2) if chance.random() < share else c for c in each] for each in columns(chance)[:3]
        ]
        request = DataRequest("frame", chance.choice("yya"), numeric=("b",) * (seed % 4 == 0))
        try:
            outcomes.append(read_or_refused(request, dict(zip("abc", cells, strict=True)) | {"y": ["p", "q"] * 12}))
        except Exception as error:
            error.add_note(f"seed {seed}")
            raise
    assert sum(outcomes) > ROUNDS / 2
