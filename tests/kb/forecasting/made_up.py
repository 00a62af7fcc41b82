"""Small panels whose truth is known."""

import numpy as np
import pandas as pd

WEEKDAYS = np.array([0.8, 0.85, 0.9, 1.0, 1.2, 1.5, 0.75])


def make_shops(levels=(400, 200, 600), n_days=140, noise=0.03, seed=0):
    """Daily sales with a weekly season, in the columns day, shop and sales."""
    random = np.random.default_rng(seed)
    days = pd.date_range("2024-01-01", periods=n_days)
    shops = [
        pd.DataFrame({"day": days, "shop": f"shop {number}", "sales": level * WEEKDAYS[days.day_of_week]})
        for number, level in enumerate(levels)
    ]
    table = pd.concat(shops, ignore_index=True)
    return table.assign(sales=table.sales * (1 + noise * random.normal(size=len(table))))


def make_months(n_years=6, regions=("north", "south"), seed=0):
    """Monthly sales that grow, and treble in December, in the columns day, shop and sales."""
    random = np.random.default_rng(seed)
    months = pd.date_range("2018-01-01", periods=12 * n_years, freq="MS")
    sales = 1000 * 1.004 ** np.arange(len(months)) * np.where(months.month == 12, 3, 1)
    return pd.concat(
        [
            pd.DataFrame({"day": months, "shop": region, "sales": sales * random.normal(1, 0.02, len(months))})
            for region in regions
        ],
        ignore_index=True,
    )


def split_off(table, n_periods):
    first_later = np.sort(table.day.unique())[-n_periods]
    return table[table.day < first_later].copy(), table[table.day >= first_later].copy()


def measure_miss(predictions, table):
    """The mean absolute error, as a share of the mean."""
    return np.abs(predictions - table.sales).mean() / table.sales.abs().mean()
