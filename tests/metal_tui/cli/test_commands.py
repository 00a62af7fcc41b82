import csv
import io
import json
import os
import subprocess
import sys

import pytest

from metal_tui.output.advice import ranking_sheet
from metal_tui.output.drawing import drawn
from tests.consulting import stored_advice
from tests.processes import METAL, ROOT
from tests.toy import contents

COUNTS = ["--examples", 5000, "--numeric", 6, "--symbolic", 0, "--classes", 2]
HOSTILE = "=1+1 [/x] <script>|'\"; DROP TABLE md1; \x1b[2J"


def strict_json(text):
    return json.loads(text, parse_constant=pytest.fail)


@pytest.fixture
def on_toy(metal, toy):
    return lambda *words, **settings: metal(*words, kb=toy.path, **settings)


@pytest.fixture
def units(tmp_path):
    path = tmp_path / "units.csv"
    path.write_text("Shop;Staff;Sales, net;Look\n-a;2;1,5;low\n=b;3;5;high\nNA;4;-4,5;mid\n")
    return path


@pytest.mark.parametrize(("sample", "task", "n"), [("wine", "classification", 21), ("diabetes", "regression", 18)])
def test_a_sample_gets_a_real_ranking_under_the_promised_keys(metal, base, sample, task, n):
    advice = strict_json(metal("advise", f"sample:{sample}", "--format", "json").stdout)
    assert {key: advice[key] for key in ("dataset", "task", "profile", "method", "canonical", "quality")} == {
        "dataset": sample,
        "task": task,
        "profile": "balanced",
        "method": "learned",
        "canonical": False,
        "quality": 1,
    }
    assert 0 < advice["reliability"] < 1 and [row["rank"] for row in advice["ranking"]] == list(range(1, n + 1))
    assert all(
        row["forecast"][cost] > 0 for row in advice["ranking"] for cost in ("train_time", "test_time", "model_size")
    )
    keys = {"dataset", "canonical", "distance", "focused_distance", "reliability", "quality", "weight"}
    assert set(advice["neighbours"][0]) == keys
    assert strict_json(metal("show", sample, "--format", "json").stdout)["ranking"] == advice["ranking"]
    listed = strict_json(metal("list", "--format", "json").stdout)["datasets"][0]
    assert {"name": sample, "task": task, "canonical": False, "quality": 1}.items() <= listed.items()
    _, rule, rows = drawn(ranking_sheet(stored_advice(base, sample)), 80)
    assert len(rule) <= 80 and len(rows) == n


def test_describe_says_how_the_file_was_read(metal, customers_csv, tmp_path):
    run = metal("describe", customers_csv, "--ignore", "CITY", "--format", "json")
    found = strict_json(run.stdout)
    assert (found["task"], found["target"], found["characteristics"]["n_symbolic"]) == ("classification", "churn", 0)
    assert [column["role"] for column in found["columns"]] == ["numeric", "numeric", "ignored", "target"]
    assert found["characteristics"]["target_skewness"] is None and "last column" in run.stderr
    assert not (tmp_path / "metal.db").exists()


@pytest.mark.parametrize("form", ["table", "csv", "json", "markdown"])
def test_every_table_comes_in_every_format_and_names_stay_text(on_toy, customers_csv, units, tmp_path, form):
    on_toy("advise", *COUNTS, "--name", HOSTILE)
    on_toy("profile", "save", HOSTILE, "--trade", "train_time=1:2")
    for words in (
        ["advise", *COUNTS, "--name", "heir", "--profile", HOSTILE],
        ["describe", customers_csv],
        ["list"],
        ["show", HOSTILE],
        ["show", "d100", "--measurements"],
        ["neighbours", "heir"],
        ["neighbours", "d100"],
        ["rate", HOSTILE, "0,9", "--note", HOSTILE],
        ["explain", HOSTILE],
        ["algorithms"],
        ["profile", "list"],
        ["profile", "show", HOSTILE],
        ["rank", units, "--inputs", "staff", "--outputs", "Sales, net"],
        ["validate", "--method", "fixed"],
    ):
        run = on_toy(*words, "--format", form)
        assert run.stdout and "\x1b" not in run.output
        if form == "json":
            assert strict_json(run.stdout)
        if form == "csv":
            rows = list(csv.reader(io.StringIO(run.stdout)))
            assert len({len(row) for row in rows}) == 1
            assert not any(cell.startswith(("=", "-a")) for row in rows for cell in row)
        if form == "markdown":
            assert "| ---" in run.stdout and " <script>" not in run.stdout
    assert "[/x] <script>" in on_toy("list").stdout


def test_output_goes_to_a_file_in_the_format_of_its_ending_but_never_over_the_data(on_toy, toy, units, tmp_path):
    assert on_toy("advise", *COUNTS, "-o", tmp_path / "out.csv").stdout == ""
    assert (tmp_path / "out.csv").read_text().startswith("rank,algorithm,score")
    before = units.read_text()
    on_toy("rank", units, "--inputs", "staff", "--outputs", "sales, net", "-o", units, status=1)
    on_toy("list", "-o", toy.path, status=1)
    assert units.read_text() == before


def test_rank_reads_the_file_as_saved_and_keeps_negative_numbers(metal, units):
    words = ["rank", units, "--inputs", "staff", "--outputs", "Sales, net"]
    found = strict_json(metal(*words, "--outputs", "look", "--ordinal", "look=low<mid<high", "--format", "json").stdout)
    assert (found["model"], found["rts"]) == ("universal-radial", "vrs")
    assert [row["unit"] for row in found["ranking"]] == ["=b", "-a", "NA"]
    assert {"rank", "score", "status", "peers", "weights"} <= set(found["ranking"][0])
    assert "Unit '-a'. Line 2, column 'Look'" in metal(*words, "--outputs", "look", status=1).stderr
    units.write_text("unit,x,y\na,1,-2\nb,2,-1\nc,3,-3\n")
    rows = csv.DictReader(
        io.StringIO(metal("rank", units, "--inputs", "x", "--outputs", "y", "--format", "csv").stdout)
    )
    assert all(float(row["target_y"]) < 0 for row in rows)


def test_show_takes_the_profile_flags_and_a_limit_says_what_it_sets_aside(on_toy):
    on_toy("advise", *COUNTS, "--name", "x", "--profile", "accuracy")
    run = on_toy("show", "x", "--limit", "test_time<=0.02", "--format", "json")
    shown = strict_json(run.stdout)
    assert shown["profile"] == "accuracy" and [row["algorithm"] for row in shown["set_aside"]] == ["heavy"]
    assert "Set aside heavy: time for 1,000 rows 50 ms is over 20 ms" in run.stderr
    assert "every algorithm aside" in on_toy("show", "x", "--limit", "model_size<=1").stderr
    assert strict_json(on_toy("show", "x", "--format", "json").stdout)["set_aside"] == []


@pytest.mark.parametrize("model", ["universal-radial", "universal-additive", "radial"])
def test_explain_works_under_each_model(on_toy, model):
    on_toy("advise", *COUNTS, "--name", "x", "--model", model)
    assert "ranks 1 of 4" in on_toy("explain", "x").stdout


def test_a_refused_import_leaves_the_new_path_free(metal, toy, tmp_path):
    assert "init --empty" in metal("import", tmp_path / "toy", status=1).stderr
    metal("init", "--empty")
    assert "80 results" in metal("import", tmp_path / "toy").stderr


def test_rename_and_forget(on_toy):
    on_toy("advise", *COUNTS, "--name", "x")
    on_toy("rename", "x", "client")
    assert "Did you mean 'client'" in on_toy("show", "clint", status=1).stderr
    assert "--yes" in on_toy("forget", "client", status=1).stderr
    assert "client" in on_toy("list", "--own").stdout
    on_toy("forget", "client", "--yes")
    assert strict_json(on_toy("list", "--own", "--format", "json").stdout) == {"datasets": []}


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["advise", "nowhere.csv"], "nowhere.csv"),
        (["advise", "{data}", "--target", "chrun"], "Did you mean 'churn'"),
        (["advise", "{one_class}"], "one value"),
        (["advise", *COUNTS, "--profile", "balance"], "Did you mean 'balanced'"),
        (["advise", *COUNTS, "--limit", "speed<=1"], "speed"),
        (["advise", *COUNTS, "--limit", "test_time<=5MB"], "not measured in bytes"),
        (["advise", *COUNTS, "--prefer", "accuracy >>= 2"], "column"),
        (["advise", *COUNTS, "--method", "paper", "--distance", "n_examples:x"], "NAME"),
        (["advise", *COUNTS, "-o", "no/such/folder.csv"], "does not exist"),
        (["advise", "--examples", 5, "--numeric", 1], "10"),
        (["advise", "--examples", 50, "--numeric", 1], "no measured regression dataset"),
        (["rate", "d100", 7], "from 0"),
        (["rate", "d100", -1], "from 0"),
        (["rate", "d100", "good"], "from 0"),
        (["try", "{data}", "--group", "nobody"], "nobody"),
        (["measure", "{data}"], "one of their own"),
        (["try", "{data}"], "no algorithm to try"),
        (["advise", *COUNTS, "--name", "d100"], "Another dataset"),
        (["advise", *COUNTS, "--method", "paper", "--distance", "skewness"], "skewness"),
        (["advise", *COUNTS, "--known", "majority_share=90"], "out of range"),
        (["list", "-o", "x" * 300], "too long"),
        (["script", "d100"], "imported results alone"),
        (["init", "--empty"], "exists"),
        (["profile", "delete", "paper"], "built-in"),
        ([], "metal advise"),
    ],
)
def test_bad_input_gets_one_message_and_changes_nothing(on_toy, toy, customers, customers_csv, tmp_path, words, cause):
    customers.assign(churn="no").to_csv(tmp_path / "one.csv", index=False)
    before = contents(toy)
    run = on_toy(*(str(word).format(data=customers_csv, one_class=tmp_path / "one.csv") for word in words), status=1)
    assert run.stdout == "" and run.stderr.count("Error: ") == 1 and cause in run.stderr.partition("Error: ")[2]
    assert contents(toy) == before


@pytest.mark.parametrize("words", [["advise"], ["advise", "x.csv", *COUNTS], ["measure"], ["list", "--format", "xml"]])
def test_wrong_usage_exits_with_2(metal, words):
    assert "Usage:" in metal(*words, status=2).stderr


def test_try_prints_measured_beside_forecast_and_keeps_the_stored_profile(metal, base, customers_csv):
    metal("advise", customers_csv, "--method", "paper", "--exclude", "ILPD")
    metal("try", "customers", "--algorithms", "naive_bayes", "--profile", "fast-training")
    assert strict_json(metal("show", "customers", "--format", "json").stdout)["method"] == "paper"
    metal("show", "customers", "-o", customers_csv, status=1)
    run = metal("try", "customers", "--algorithms", "lda", "--time", "age")
    assert all(word in run.stdout for word in ("in the order of age", "measured", "forecast", "±", "naive forecast"))
    assert "Proposed rating: metal rate customers" in run.stderr
    shown = metal("show", "customers").stdout
    assert "profile fast-training" in shown and "lda *" in shown


def test_help_version_and_completion_import_no_numerical_library(metal):
    code = """
import sys
from metal_tui.cli import cli
for words in (["--help"], ["advise", "--help"], ["--version"], ["completion", "zsh"]):
    cli(words, standalone_mode=False)
sys.exit(str({"numpy", "pandas", "scipy", "sklearn", "pyomo", "textual"} & set(sys.modules) or "") or 0)"""
    run = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert "metal, version" in run.stdout and "_METAL_COMPLETE" in run.stdout


def test_the_shell_completes_dataset_names(toy):
    asked = {"_METAL_COMPLETE": "bash_complete", "COMP_WORDS": "metal show d14", "COMP_CWORD": "2"}
    env = os.environ | asked | {"METAL_KB": str(toy.path)}
    assert subprocess.run(METAL, cwd=ROOT, env=env, capture_output=True, text=True).stdout == "plain,d145\n"


def test_a_closed_pipe_ends_quietly(toy):
    reading, writing = os.pipe()
    os.close(reading)
    run = subprocess.run([*METAL, "--kb", toy.path, "list"], cwd=ROOT, stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (run.returncode, run.stderr) == (0, b"")


@pytest.mark.few_datasets
def test_a_file_whose_name_is_not_utf_8_is_stored_exported_and_found_again(metal, base, customers_csv, tmp_path):
    path = customers_csv.rename(tmp_path / "caf\udce9.csv")
    metal("advise", path, "--name", "cafe")
    metal("export", tmp_path / "all")
    restored = tmp_path / "restored.db"
    metal("init", "--empty", kb=restored)
    metal("import", tmp_path / "all", kb=restored)
    assert ascii(str(path)) in metal("script", "cafe", "lda", kb=restored).stdout
    assert "not valid UTF-8" in metal("show", path.stem, status=1).stderr


def test_the_details_of_a_ranking_fit_the_terminal_and_leave_csv_and_json_alone(metal, tmp_path, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    costs = [f"a rather long name of a cost {number}" for number in range(6)]
    rows = [f"{'The branch at the far end of the road ' * 2}{n},{f'{n},' * 6}{9 - n}" for n in (1, 2)]
    (tmp_path / "t.csv").write_text("\n".join([f"unit,{','.join(costs)},sales", *rows]))
    words = ["rank", tmp_path / "t.csv", "--inputs", ",".join(costs), "--outputs", "sales"]
    lines = metal(*words, "--details").stdout.splitlines()
    assert max(map(len, lines)) <= 80 and any(" sales 7 8 +14% " in " ".join(line.split()) for line in lines)
    for form in ("csv", "json"):
        assert metal(*words, "--details", "--format", form).stdout == metal(*words, "--format", form).stdout
