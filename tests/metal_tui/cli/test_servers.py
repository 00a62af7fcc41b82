"""The real program, as a user without rights meets it on a shared machine."""

import os
import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest

from kb.service import KnowledgeBase, load_model
from tests.processes import METAL, ROOT

COUNTS = ["--examples", "200", "--numeric", "5", "--classes", "2", "--method", "paper"]


@pytest.fixture
def run():
    """Root is first stripped of its right to ignore permissions."""
    if os.geteuid() == 0 and not shutil.which("setpriv"):
        pytest.skip("setpriv is not installed")
    plain = ["setpriv", "--bounding-set=-dac_override,-dac_read_search,-chown"] if os.geteuid() == 0 else []

    def run(*words, stdout=subprocess.PIPE, env=None):
        command = [*plain, *METAL, *map(str, words)]
        return subprocess.run(command, cwd=ROOT, env=env, stdout=stdout, stderr=subprocess.PIPE)

    return run


def assert_one_plain_line(result, cause):
    assert result.returncode == 1 and result.stderr.count(b"\n") == 1 and cause in result.stderr.decode()


def test_one_who_may_only_read_leaves_no_side_files_and_sees_what_a_writer_has_saved(run, toy):
    toy.path.chmod(0o464)  # others may write it, and this user may not
    assert run("--kb", toy.path, "list").returncode == 0
    assert list(toy.path.parent.glob("toy.db*")) == [toy.path]

    toy.path.chmod(0o664)
    with closing(sqlite3.connect(toy.path)) as writer:
        writer.execute("UPDATE datasets SET name = 'renamed' WHERE name = 'd100'")
        writer.commit()
        toy.path.chmod(0o464)
        assert b"renamed" in run("--kb", toy.path, "list").stdout
    toy.path.chmod(0o664)
    assert KnowledgeBase(toy.path).rate("renamed", 0.5).rating == 0.5


def test_predict_reads_a_pipe_and_never_replaces_the_file_behind_it(tmp_path):
    model = ROOT / "tests" / "released" / "regressor-1.metal"
    names = [column.name for column in load_model(model)[0].predictor.reading.attributes]
    rows = tmp_path / "rows.csv"
    rows.write_text(f"id,{','.join(names)}\n7{',' * len(names)}\n")
    command = [*METAL, "predict", model, "-", "--keep", "id"]
    piped = subprocess.run(command, cwd=ROOT, input=rows.read_bytes(), capture_output=True)
    assert piped.stdout.startswith(b"id,prediction\n7,")
    with rows.open("rb") as redirected:
        refused = subprocess.run([*command, "-o", rows], cwd=ROOT, stdin=redirected, capture_output=True)
    assert_one_plain_line(refused, "holds data that METAL reads")


def test_advice_that_is_not_saved_needs_no_home(run, tmp_path):
    (home := tmp_path / "home").mkdir(0o555)
    env = {name: value for name, value in os.environ.items() if not name.startswith(("XDG_", "METAL_KB"))}
    assert b"catboost" in run("advise", *COUNTS, "--no-save", env=env | {"HOME": str(home)}).stdout
    assert_one_plain_line(run("advise", *COUNTS, env=env | {"HOME": str(home)}), "--no-save")


@pytest.mark.parametrize("words", [["--help"], ["profile", "list"]])
def test_a_full_standard_output_gets_one_line(run, toy, words):
    with open("/dev/full", "wb") as full:
        assert_one_plain_line(run("--kb", toy.path, *words, stdout=full), "No space left")


@pytest.mark.parametrize(
    "words", [["describe", "{}/a.csv"], ["list", "-o", "{}/in/a.csv"], ["--kb", "{}/a.db", "list"]]
)
def test_a_folder_that_may_not_be_entered_gets_one_line(run, tmp_path, words):
    (closed := tmp_path / "closed").mkdir()
    (closed / "in").mkdir()
    closed.chmod(0)
    result = run(*(word.format(closed) for word in words))
    closed.chmod(0o700)
    assert result.returncode == 1 and result.stderr.count(b"\n") == 1 and b"permission denied" in result.stderr.lower()


@pytest.mark.few_datasets
def test_scripts_and_csv_are_utf_8_in_any_locale(run, metal, base, customers, tmp_path):
    customers.rename(columns={"age": "wiek ż"}).to_csv(tmp_path / "a.csv", index=False)
    metal("advise", tmp_path / "a.csv", "--name", "Łódź")
    env = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", "PYTHONIOENCODING": "latin-1"}
    assert "Łódź" in run("--kb", base.path, "list", "--format", "csv", env=env).stdout.decode()
    metal("rename", "Łódź", "a")
    assert "wiek ż" in run("--kb", base.path, "script", "a", "lda", env=env).stdout.decode()
