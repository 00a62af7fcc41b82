import os
import shutil

import pytest

import kb
from kb import service
from tests.toy import contents

pytestmark = pytest.mark.few_datasets


@pytest.fixture
def precious(toy, customers_csv, tmp_path):
    """Each name leads to the knowledge base, to another one, or to a stored dataset's file."""
    kb.advise(customers_csv, kb=toy.path)
    (tmp_path / "link.csv").symlink_to(customers_csv)
    os.link(customers_csv, tmp_path / "hard.csv")
    (tmp_path / "export").mkdir()
    (tmp_path / "export/datasets.csv").symlink_to(customers_csv)
    return [toy.path, tmp_path / "toy.db-wal", customers_csv, tmp_path / "link.csv", tmp_path / "hard.csv"]


@pytest.mark.parametrize(
    "words",
    [
        ["show", "customers", "-o"],
        ["report", "customers", "-o"],
        ["script", "customers", "lda", "-o"],
        ["fit", "customers", "lda", "-o"],
        ["predict", "model", "new.csv", "-o"],
        ["backup", "--force"],
    ],
)
def test_no_command_writes_over_the_knowledge_base_or_the_data(metal, toy, precious, customers_csv, words):
    before = contents(toy), customers_csv.read_bytes()
    for path in precious:
        assert "cannot be the output" in metal(*words, path, kb=toy.path, status=1).stderr
    assert (contents(toy), customers_csv.read_bytes()) == before


def test_nor_does_an_export_or_python(metal, toy, precious, tmp_path):
    assert "cannot be the output" in metal("export", tmp_path / "export", "--force", kb=toy.path, status=1).stderr
    for path in precious:
        with pytest.raises(kb.MetalError, match="cannot be the output"):
            kb.fit("customers", algorithm="lda", output=path, kb=toy.path)


def test_another_knowledge_base_yields_only_to_a_backup(metal, toy, tmp_path):
    other = shutil.copy(toy.path, tmp_path / "other.db")
    metal("list", "-o", other, kb=toy.path, status=1)
    toy.rate("d100", 0.5)
    metal("backup", other, "--force", kb=toy.path)
    assert service.KnowledgeBase(other).record("d100").rating == 0.5


def test_a_file_is_replaced_only_by_one_of_its_kind_and_a_copy_of_advised_data_never(
    metal, toy, customers_csv, tmp_path
):
    metal("fit", customers_csv, "lda", "-o", model := tmp_path / "model", kb=toy.path)
    (table := tmp_path / "table.csv").write_text("a,b\n1,2\n")
    copy = shutil.copy(customers_csv, tmp_path / "copy.csv")
    other = shutil.copy(toy.path, tmp_path / "other.db")
    for words, path in (
        (["report", "customers"], model),
        (["fit", "customers", "lda"], table),
        (["list"], f"{other}-wal"),
        (["show", "customers"], copy),
    ):
        assert "cannot be the output" in metal(*words, "-o", path, kb=toy.path, status=1).stderr
    metal("show", "customers", "-o", table, kb=toy.path)
    assert table.read_text().startswith("rank,")
