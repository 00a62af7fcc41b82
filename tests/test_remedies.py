"""A remedy is data, which each face words in its own terms."""

import ast
import copy
import pickle
import re

import pytest

import kb
from kb.service import Consultation
from metal_tui.report import markdown_report
from solver.errors import MetalError, Note, Remedy
from tests.consulting import stored_advice
from tests.processes import ROOT


def test_no_text_of_the_core_names_a_flag():
    texts = [
        (path.name, node.value)
        for package in ("kb", "solver")
        for path in (ROOT / package).rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
    ]
    assert [found for found in texts if re.search(r"(?<![\w-])--[a-z]{2}", found[1])] == []


def test_one_refusal_in_the_words_of_the_command_and_of_python(metal, base, customers, tmp_path):
    customers.assign(churn="no").to_csv(tmp_path / "one.csv", index=False)
    with pytest.raises(kb.MetalError, match=r"\(target=…\)") as refusal:
        kb.advise(tmp_path / "one.csv", kb=base.path)
    (remedy,) = refusal.value.remedies
    assert (
        metal("advise", tmp_path / "one.csv", status=1).stderr
        == f"Error: {refusal.value.cause} {remedy.action} (--target).\n"
    )


def test_a_stored_note_is_worded_anew_by_each_face(metal, base):
    metal(
        "advise", "--examples", 900, "--numeric", 3, "--classes", 2, "--known", "majority_share=0.95", "--name", "rare"
    )
    assert "accuracy (--metric balanced_accuracy)." in metal("show", "rare", "--format", "json").stdout
    advice = stored_advice(base, "rare")
    assert advice.notes[0].endswith("accuracy (metric='balanced_accuracy').")
    assert "of rows are in the largest.\n" in markdown_report(Consultation.resume(base, "rare"))  # no remedy


@pytest.mark.parametrize("kind", [Note, MetalError])
def test_remedies_survive_copying(kind):
    message = kind("It is so.", Remedy("Change it", "task", "regression"), "Or leave it")
    for twin in (copy.deepcopy(message), pickle.loads(pickle.dumps(message))):
        assert (str(twin), twin.cause, twin.remedies) == (str(message), "It is so.", message.remedies)
