import bz2
import gzip
import pickle

import pytest

from kb.reading import limits
from solver.errors import MetalError

GOOD = "x,y\n" + "1.5,a\n2.5,b\n" * 6


@pytest.mark.parametrize(
    ("content", "settings", "message"),
    [
        ("", {}, "file is empty"),
        ("x,y\n", {}, "no rows of data"),
        ("x,y\n1,a\n2,b\n", {}, "only 2 rows"),
        ("x\n" + "1\n2\n" * 6, {}, "only one column.*separator="),
        (GOOD.replace("b", "a"), {}, "'y' has only one value, 'a'"),
        ("x,y\n" + "1,0.1\n2,0.1\n" * 6, {"task": "regression"}, r"only one value, '0\.1'"),
        (GOOD.replace("a", "").replace("b", "?"), {}, "'y' is empty"),
        (GOOD.replace("2.5", "1.5"), {}, "No attribute is usable.*constant"),
        ("x,y\n" + "".join(f"{at % 2},name{at}\n" for at in range(20)), {}, "nearly every row"),
        (GOOD, {"task": "regression"}, "'a' on line 2"),
        (GOOD, {"task": "ranking"}, "no task 'ranking'"),
        (GOOD, {"target": "yy"}, "Did you mean 'y'"),
        (GOOD, {"target": "y", "ignore": ("Y",)}, "cannot be ignored"),
        (GOOD, {"numeric": ("x",), "symbolic": ("x",)}, "both"),
        (GOOD + "1,5,a\n", {}, "Line 14 has 3 cells"),
        (GOOD + '1.5,"a\n2.5,b\n', {}, "Line 14 opens a quote"),
        ('"' + GOOD, {}, "Line 1 opens a quote"),
        (GOOD.replace("x,y\n", 'x,y\n"'), {}, "Line 2 opens a quote"),
        (GOOD, {"encoding": "klingon"}, "no encoding 'klingon'"),
        (GOOD.replace("a", "ä").encode("cp1252"), {"encoding": "utf-8"}, "encoding="),
        (GOOD.encode("utf-16-le"), {}, "encoding="),
        (GOOD, {"separator": "::"}, "one character"),
        (GOOD, {"header_row": 99}, "Row 99"),
        (GOOD, {"sheet": "one"}, "not a workbook"),
        (GOOD, {"decimal": ";"}, "no decimal mark"),
        (gzip.compress(GOOD.encode(), mtime=0)[:-12], {}, "damaged"),
        (b"PK\3\4 nothing", {}, "damaged workbook"),
        (b"PAR1\x15\x04 nothing", {}, "damaged or unfinished Parquet"),
        (bytes(range(256)), {}, "not a table"),
        ('[{"x": 1, "y": 2}]', {}, "a JSON document"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_a_refusal_names_its_cause(content, settings, message, load):
    with pytest.raises(MetalError, match=message):
        load(content, **settings)


def test_a_wrong_path_gets_a_hint(save, load, tmp_path):
    save(GOOD, "sales.csv")
    with pytest.raises(MetalError, match=r"Did you mean 'sales\.csv'"):
        load(tmp_path / "sale.csv")
    with pytest.raises(MetalError, match="is a folder"):
        load(tmp_path)


@pytest.mark.parametrize(
    ("limit", "value", "content"),
    [
        ("MAX_BYTES", 50, GOOD),
        ("MAX_BYTES", 5000, gzip.compress(GOOD.encode() * 100)),
        ("MAX_COLUMNS", 1, GOOD),
        ("MAX_ROWS", 11, GOOD),
        ("MAX_CLASSES", 1, GOOD),
    ],
    ids=["size", "unpacked size", "columns", "rows", "classes"],
)
def test_limits(limit, value, content, load, monkeypatch):
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(MetalError, match="limit"):
        load(content)


@pytest.mark.parametrize(
    ("content", "named"),
    [
        ("+1 3:0.5 17:1\n-1 2:4\n" * 6, "a LIBSVM file"),
        ("<?xml version='1.0'?><rows/>", "XML"),
        (b"ARROW1\0\0 nothing", "Feather"),
        (b"<stata_dta> nothing", "Stata"),
        (b"\xd0\xcf\x11\xe0 nothing", "workbook"),
        ('{"x": 1}\n\n[2]\n', "Line 3 .* no JSON object"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_another_format_is_named(content, named, load):
    with pytest.raises(MetalError, match=named) as refusal:
        load(content)
    assert "encoding" not in str(refusal.value)


@pytest.mark.parametrize(
    "content",
    [
        pickle.dumps([1, 2]),
        gzip.compress(b"RDX3\nX\n\0\0\0\3"),
        b"\x89HDF\r\n\x1a\n\0\0\0\0",
        bz2.compress(GOOD.encode()),
        gzip.compress(b"PAR1\x15\x04"),
    ],
    ids=["pickle", "R", "HDF5", "bzip2", "gzipped Parquet"],
)
def test_a_binary_file_is_not_taken_for_text(content, load):
    with pytest.raises(MetalError, match="not a table in a format that METAL reads"):
        load(content)


def test_numbers_with_clock_times_are_not_libsvm(load):
    assert load("1 10:30\n2 11:45\n" * 6, target="column 1").n_examples == 12
