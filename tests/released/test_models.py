"""Model files of format 2 predict as in the release that wrote them. Only documented names are used here.

`models-2/predictions.json` holds rows, some with missing values and unseen levels, and that release's results on them.
"""

import json
import zipfile
from dataclasses import asdict
from pathlib import Path

import pytest

import kb
from tests.released.comparing import assert_contains

FOLDER = Path(__file__).with_name("models-2")
PINNED = json.loads((FOLDER / "predictions.json").read_text(encoding="utf-8"))
TOLERANCE = 1e-6  # some boosters add up in single precision
REASONS_TOLERANCE = 1e-3  # the release let rounding choose between two stand-ins that are equally typical

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # of unseen levels, and perhaps of versions


def as_lists(array):
    """Dates and durations become text."""
    return (array.astype(str) if array.dtype.kind in "mM" else array).tolist()


METHODS = {
    "predict": lambda model, rows: as_lists(model.predict(rows)),
    "predict_proba": lambda model, rows: model.predict_proba(rows).tolist(),
    "expected_gain": lambda model, rows: model.expected_gain(rows).tolist(),
    "predict_range": lambda model, rows: as_lists(model.predict_range(rows, 0.8)[["low", "high"]].to_numpy()),
    "reasons": lambda model, rows: model.reasons(rows, 2)[["row", "column", "effect"]].to_numpy().tolist(),
}


def load_or_skip(path):
    try:
        return kb.load_model(path)
    except kb.MetalError as error:
        assert "other library versions" in error.cause or "pip install" in str(error)
        pytest.skip("the libraries here cannot run it")


def test_every_file_is_pinned():
    assert {path.stem for path in FOLDER.glob("*.metal")} == set(PINNED["models"])


@pytest.mark.parametrize("name", PINNED["models"])
def test_a_model_keeps_its_card_and_its_results_also_when_saved_again(name, tmp_path):
    path = FOLDER / f"{name}.metal"
    results = dict(PINNED["models"][name])
    rows = PINNED["rows"][results.pop("rows")]
    with zipfile.ZipFile(path) as archive:
        card = json.loads(archive.read("model.json"))["card"]
    if card.get("exposure") and "predict_range" in results:  # with no exposure, no other outcome is possible
        pairs = zip(rows[card["exposure"]], results["predict_range"], strict=True)
        results["predict_range"] = [[0, 0] if exposure == 0 else ends for exposure, ends in pairs]

    released = load_or_skip(path)
    released.save(tmp_path / "again.metal")
    for model in (released, kb.load_model(tmp_path / "again.metal")):
        assert_contains(asdict(model.card), card, "card")
        for method, pinned in results.items():
            tolerance = REASONS_TOLERANCE if method == "reasons" else TOLERANCE
            assert_contains(METHODS[method](model, rows), pinned, method, tolerance)
