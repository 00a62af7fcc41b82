"""A small panel whose future is known: three shops in two regions, where a promotion adds half to a week's sales."""

import numpy as np
import pandas as pd

LEVELS = {"Ash": 100, "=Elm": 200, "Oak": 400}
REGIONS = {"Ash": "north", "=Elm": "north", "Oak": "south"}
COMING_WEEKS = ["2024-07-15", "2024-07-22", "2024-07-29", "2024-08-05"]


def shop_sales():
    random = np.random.RandomState(0)
    weeks = pd.date_range("2023-01-02", periods=80, freq="7D").strftime("%Y-%m-%d")
    table = pd.DataFrame([(week, shop, REGIONS[shop]) for week in weeks for shop in LEVELS])
    table.columns = ["week", "shop", "region"]
    table["promo"] = (random.rand(len(table)) < 0.2).astype(int)
    noise = random.normal(1, 0.04, len(table))
    table["sales"] = (table.shop.map(LEVELS) * (1 + 0.5 * table.promo) * noise).round()
    return table
