"""Run in a fresh installation, outside the checkout: advice and the app must work with no extras."""

import asyncio
import json
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd

import kb


async def open_the_app() -> None:
    from kb.types.request import DataRequest
    from metal_tui.app import MetalApp

    app = MetalApp(None, DataRequest("sample:iris"))
    async with app.run_test(size=(80, 24)) as pilot:
        for _ in range(600):
            await pilot.pause(0.1)
            if "petal" in app.export_screenshot():
                return
    raise SystemExit("The app never showed the sample.")


def main() -> None:
    assert Path(kb.__file__).is_relative_to(sys.prefix), "the checkout is imported, not the installation"
    extras = map(find_spec, ("lightgbm", "xgboost", "catboost", "distributed", "torch"))
    assert "--extras" in sys.argv or not any(extras), "an extra is installed"
    command = [Path(sys.executable).with_name("metal"), "advise", "sample:wine", "--format", "json"]
    ranking = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)["ranking"]
    assert len(ranking) >= 18
    model = kb.fit("sample:iris", algorithm="lda", output="iris.metal")
    flower = dict(zip(model.card.columns, ([7.0], [3.0], [6.0], [2.2]), strict=True))
    assert list(kb.load_model("iris.metal").predict(flower)) == ["virginica"]
    sales = {"month": pd.date_range("2020-01-01", periods=48, freq="MS"), "sold": 100.5 + 2 * np.arange(48)}
    smoothing = kb.fit(pd.DataFrame(sales), "sold", algorithm="ets", time="month", horizon="90d")  # by statsmodels
    assert abs(smoothing.predict({"month": ["2024-01-01"]})[0] - 196.5) < 5
    report = subprocess.run([command[0], "report", "wine", "--format", "html"], check=True, stdout=subprocess.PIPE)
    assert b"<svg" in report.stdout
    asyncio.run(open_the_app())
    print(f"The installation works; its first pick for wine is {ranking[0]['algorithm']}.")


if __name__ == "__main__":
    main()
