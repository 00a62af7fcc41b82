"""Pretrained forecasters. `make test-pretrained` runs those tests too that need the extra and real weights."""

import json
import os
import shutil
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kb
from kb import service
from kb.forecasting.forecaster import Forecaster
from kb.forecasting.panel import read_panel
from kb.forecasting.pretrained import estimate_fit_seconds
from kb.libraries import chronos
from kb.service import pretrained
from kb.types.races import Budget
from kb.workers import pools

TINY = "chronos_bolt_tiny"
WEEK = np.array([20, 28, 30, 24, 16, 10, 12.0])
GOAL = ["--target", "sales", "--time", "day", "--horizon", "7d"]
ROOT = Path(__file__).parents[3]

# Each process notes and refuses what would leave it, before any packet does.
WATCH_SOCKETS = """
import os, sys

def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto"):
        with open(os.environ["SOCKET_LOG"], "a") as log:
            print(event, arguments, file=log)
        raise OSError("refused by the test")

sys.addaudithook(refuse)
"""


def make_sales(n_days=140, sizes=(1, 10), noise=0.03):
    days = pd.date_range("2024-01-01", periods=n_days)
    table = pd.MultiIndex.from_product([[f"shop {size}" for size in sizes], days], names=["shop", "day"])
    table = table.to_frame(index=False)
    usual = np.repeat(sizes, n_days) * WEEK[table.day.dt.day_of_week]
    return table.assign(sales=usual * np.random.default_rng(0).normal(1, noise, len(table)))


def forecast(table, horizon, **settings):
    forecaster = Forecaster(TINY, "day", ["shop"], horizon=horizon, **settings)
    return forecaster.fit(table, table.sales.to_numpy()).forecasts_


@pytest.fixture
def sales_csv(tmp_path):
    make_sales().to_csv(tmp_path / "sales.csv", index=False)
    return tmp_path / "sales.csv"


@pytest.fixture
def hub(monkeypatch):
    """The paths that were asked of a stand-in for the Hub, which has nothing."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

        do_HEAD = do_POST = do_GET

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        for setting in ("HF_HUB_DISABLE_TELEMETRY", "HF_HUB_OFFLINE"):
            monkeypatch.delenv(setting, raising=False)
        yield asked
        server.shutdown()


@pytest.fixture
def imported(tmp_path, monkeypatch):
    """A folder with a file for each package of the extra that any process imports. They seem to be installed."""
    stubs = tmp_path / "stubs"
    marks = tmp_path / "imported"
    stubs.mkdir()
    marks.mkdir()
    for package in ("chronos", "huggingface_hub", "transformers"):
        (stubs / f"{package}.py").write_text(f"open({str(marks / package)!r}, 'w').close()")
    monkeypatch.syspath_prepend(stubs)
    return marks


@pytest.fixture
def weights(tmp_path, monkeypatch):
    """A plain folder with a copy of the real files of amazon/chronos-bolt-tiny."""
    if "METAL_TEST_WEIGHTS" not in os.environ:
        pytest.skip("make test-pretrained brings the extra and the weights")
    monkeypatch.setenv("METAL_WEIGHTS", str(tmp_path / "my weights"))
    source = Path(os.environ["METAL_TEST_WEIGHTS"], "chronos-bolt-tiny")
    return shutil.copytree(source, chronos.locate_weights(TINY), ignore=shutil.ignore_patterns(".*"))


@pytest.fixture
def run_watched(tmp_path, hub):
    """Runs Python in a new process, and checks that neither it nor its workers opened a connection."""
    (tmp_path / "sitecustomize.py").write_text(WATCH_SOCKETS)
    log = tmp_path / "sockets.log"
    log.touch()

    def run(code, *words):
        variables = {"PYTHONPATH": os.pathsep.join([str(tmp_path), str(ROOT)]), "SOCKET_LOG": str(log)}
        command = [sys.executable, "-c", code, *map(str, words)]
        done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
        assert (done.returncode, log.read_text(), hub) == (0, "", []), done.stderr
        return done.stdout

    return run


@pytest.mark.few_datasets
@pytest.mark.fresh_workers(forked=True)
def test_nothing_is_fetched_unasked(metal, base, sales_csv, imported, hub, tmp_path, monkeypatch):
    looked_up = []
    monkeypatch.setattr(socket, "getaddrinfo", lambda *address, **_: looked_up.append(address) or [])
    default = metal("fit", sales_csv, *GOAL, "-o", tmp_path / "default.metal")
    assert "chronos" not in default.output
    named = metal("fit", sales_csv, "chronos_2", *GOAL, "-o", tmp_path / "named.metal", status=1)
    assert "(478 MB), run: metal download chronos_2" in named.output
    assert str(chronos.locate_weights("chronos_2")) in named.output
    assert (list(imported.iterdir()), looked_up, hub) == ([], [], [])
    assert not chronos.locate_weights("chronos_2").parent.exists()


@pytest.mark.few_datasets
def test_without_the_extra_the_remedy_names_its_package(metal, base, sales_csv, tmp_path, monkeypatch):
    monkeypatch.setattr(pools, "find_spec", lambda package: package != "chronos")
    assert "pip install chronos-forecasting" in metal("download", TINY, status=1).output
    named = metal("fit", sales_csv, TINY, *GOAL, "-o", tmp_path / "named.metal", status=1)
    assert f"pip install chronos-forecasting, and fetch its weights with: metal download {TINY}" in named.output


def test_a_pretrained_forecaster_is_ranked_untried_and_its_memory_counts(metal, base, sales_csv, imported):
    advised = metal("advise", sales_csv, *GOAL, "--format", "json")
    ranking = {row["algorithm"]: row for row in json.loads(advised.stdout)["ranking"]}
    assert ranking["chronos_2"]["rank"] <= 3
    assert "here: chronos_2. You can forecast without. To install, run: metal download chronos_2" in advised.stderr
    light = json.loads(metal("show", "sales", "--limit", "train_memory<=300MB", "--format", "json").stdout)
    assert "chronos_2" in [row["algorithm"] for row in light["set_aside"]]
    readable = json.loads(metal("show", "sales", "--profile", "understandable", "--format", "json").stdout)
    assert readable["ranking"][0]["understandability"] > 0


def test_only_the_listed_models_are_downloaded():
    with pytest.raises(kb.MetalError, match="pretrained model"):
        kb.download("someone/else")


@pytest.mark.few_datasets
def test_the_best_model_at_hand_that_fits_the_time_is_chosen(base, imported, tmp_path, monkeypatch):
    monkeypatch.setenv("METAL_WEIGHTS", str(tmp_path))
    for name in ("chronos_2", TINY):
        chronos.locate_weights(name).mkdir()
        for file in ("config.json", "model.safetensors"):
            (chronos.locate_weights(name) / file).touch()
    request = service.as_request(make_sales(sizes=range(1, 41)), "sales", time="day", horizon="7d")
    consultation = service.Consultation.open(base, service.open_dataset(base, *request))

    def choose(budget):
        chosen, notes = pretrained.choose_pretrained(consultation, service.Workers(), budget)
        return [each.id for each in chosen], [note.cause for note in notes]

    assert choose(None) == choose(Budget(60)) == (["chronos_2"], [])
    assert choose(Budget(20)) == ([TINY], [])
    assert choose(Budget(5)) == ([], [f"Skipped {TINY}, which would take about 8 s."])


def test_steps_beyond_a_models_own_cost_nine_paths():
    table = make_sales(n_days=700, sizes=range(1, 41))
    panel = read_panel(table, table.sales.to_numpy(), "day", ["shop"], [])
    within, beyond = (estimate_fit_seconds("chronos_bolt_small", panel, n_steps) for n_steps in (64, 65))
    assert (within, beyond) == pytest.approx((2 + 40 * 49 * 0.0008, 2 + 10 * 40 * 49 * 0.0008))


def test_the_real_model_forecasts_beyond_its_own_horizon_through_missing_values(weights):
    table = make_sales()
    table.loc[[5, 50, 51, 52, 200, 270], "sales"] = np.nan
    expected = np.outer([1, 10], np.tile(WEEK, 10))
    assert np.abs(forecast(table, 70) - expected).sum() < 0.1 * expected.sum()


def test_the_real_model_takes_short_constant_and_huge_series(weights):
    table = make_sales(sizes=(1, 2, 3, 4))
    table.loc[table.shop == "shop 1", "sales"] += 1e10
    table.loc[table.shop == "shop 2", "sales"] = 7.0
    table = table.drop(table.index[table.shop == "shop 3"][:-1]).drop(table.index[table.shop == "shop 4"][:-3])
    huge, constant, single, short = forecast(table, 7, mends_values=False)
    assert huge - 1e10 == pytest.approx(WEEK, abs=3)
    assert constant == pytest.approx(7)
    assert single == pytest.approx(table.sales[table.shop == "shop 3"].item())
    assert ((short > 0) & (short < 200)).all()


def test_the_real_model_serves_each_loss(weights):
    table = make_sales(n_days=400, sizes=(1,))
    table["sales"] = np.random.default_rng(0).exponential(100, len(table))
    median = forecast(table, 7).mean()
    mean = forecast(table, 7, loss="squared").mean()
    high, higher = (forecast(table, 7, loss="quantile", quantile=level).mean() for level in (0.9, 0.99))
    assert [median, mean, high] == pytest.approx(
        [table.sales.median(), table.sales.mean(), table.sales.quantile(0.9)], rel=0.25
    )
    assert median < mean < high < higher


def test_the_real_model_gets_known_columns_as_factors(weights):
    table = make_sales(n_days=147)
    table["promotion"] = np.random.default_rng(1).uniform(size=len(table)) < 0.2
    table["sales"] *= 1 + table.promotion
    past = table[table.day < table.day.max() - pd.Timedelta(days=6)]
    coming = table.drop(past.index)
    forecaster = Forecaster(TINY, "day", ["shop"], ["promotion"], 7).fit(past, past.sales.to_numpy())
    assert coming.promotion.any()
    assert forecaster.predict(coming) == pytest.approx(coming.sales.to_numpy(), rel=0.25)


def test_the_real_model_joins_a_default_fit_offline_and_its_file_needs_no_extra(weights, run_watched, base, sales_csv):
    config = json.loads((weights / "config.json").read_text())
    remote_code = {"auto_map": {"AutoConfig": "nobody/nothing--code.Config"}, "attn_implementation": "nobody/nothing"}
    (weights / "config.json").write_text(json.dumps(config | remote_code))
    metal = "from metal_tui.cli import main; main()"
    model = sales_csv.with_suffix(".metal")
    run_watched(metal, "--kb", base.path, "fit", sales_csv, *GOAL, "-o", model)
    assert service.Consultation.resume(base, "sales").advice.entry(TINY).forecast.measured

    run_watched(metal, "--kb", base.path, "fit", sales_csv, TINY, *GOAL, "-o", model)
    shutil.rmtree(weights)
    for package in ("chronos", "torch", "transformers", "huggingface_hub"):  # as if they were not installed
        sales_csv.with_name(f"{package}.py").write_text("raise ModuleNotFoundError(name=__name__)")
    predict = """
import sys, kb
print(kb.load_model(sys.argv[1]).predict({"shop": ["shop 10"], "day": ["2024-05-25"]})[0])
"""
    assert float(run_watched(predict, model)) == pytest.approx(100, rel=0.2)


def test_the_real_client_asks_for_the_named_file_alone_and_a_failure_says_so(weights, hub):
    shutil.rmtree(weights)
    command = [sys.executable, "-c", "from metal_tui.cli import main; main()", "download", TINY]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 1
    assert "amazon/chronos-bolt-tiny could not be downloaded" in done.stderr
    assert set(hub) == {"/amazon/chronos-bolt-tiny/resolve/main/config.json"}
    assert not chronos.has_weights(TINY)
