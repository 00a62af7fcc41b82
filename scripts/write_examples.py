"""Write the made-up tables in examples/, which the README and the how-to pages use."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

FOLDER = Path(__file__).parents[1] / "examples"


def customers(random: np.random.RandomState, first_id: int, count: int, fee_rise: float = 0) -> pd.DataFrame:
    """Customers who leave more often if they are new, pay much, call often or are not bound by a contract."""
    months = random.randint(1, 72, count)
    contract = random.choice(["monthly", "one year", "two years"], count, p=[0.5, 0.3, 0.2])
    fee = (random.gamma(9, 5, count) + fee_rise).round(2)
    calls = random.poisson(1.2, count)
    risk = -1.5 + 1.3 * (contract == "monthly") - 0.7 * np.log(months / 12) + 0.03 * (fee - 45) + 1.4 * (calls > 2)
    return pd.DataFrame(
        {
            "customer": [f"C{number:05}" for number in range(first_id, first_id + count)],
            "months": months,
            "contract": contract,
            "fee": fee,
            "support_calls": calls,
            "region": random.choice(["north", "east", "south", "west"], count),
            "churn": np.where(random.uniform(size=count) < expit(1.3 * risk), "yes", "no"),
        }
    )


def policies(random: np.random.RandomState, count: int) -> pd.DataFrame:
    """Motor policies, whose claims come more often for young drivers, in cities and at a high bonus-malus level."""
    years = np.minimum(random.uniform(0.05, 2, count), 1).round(2)
    age = random.randint(18, 85, count)
    level = np.minimum(random.geometric(0.25, count) - 1, 15)
    area = random.choice(["city", "country", "town"], count)
    frequency = 0.15 * np.exp(0.09 * level + 0.6 * (age < 27) + 0.4 * (area == "city") - 0.2 * (area == "country"))
    claims = random.poisson(years * frequency)
    return pd.DataFrame(
        {"years_insured": years, "driver_age": age, "bonus_malus": level, "area": area, "claims": claims}
    )


def sales(random: np.random.RandomState, days: pd.DatetimeIndex) -> pd.DataFrame:
    """Two shops that grow, and sell most on Saturdays and in summer."""
    season = 1 + 0.3 * (days.day_of_week == 5) - 0.15 * np.cos(2 * np.pi * days.day_of_year / 365)
    usual = season * (1 + np.arange(len(days)) / 2_500)
    shops = [
        pd.DataFrame({"day": days, "shop": shop, "sales": size * usual * random.lognormal(0, 0.07, len(days))})
        for shop, size in (("harbour", 900), ("station", 1_400))
    ]
    return pd.concat(shops).round({"sales": 2}).sort_values("day", kind="stable")


def branches(random: np.random.RandomState) -> pd.DataFrame:
    """Twelve branches in two years, each of which wastes a share of what it could make."""
    names = ["Abbey", "Bridge", "Castle", "Dock", "Elm", "Forge", "Garden", "Hill", "Inn", "Junction", "Kiln", "Lake"]
    staff = random.randint(4, 30, len(names))
    rent = (staff * random.uniform(3, 9, len(names))).round().astype(int)
    efficiency = random.uniform(0.6, 1, len(names))
    years = []
    for year, level in ((2024, 60), (2025, 63)):
        made = level * staff**0.6 * rent**0.3 * efficiency * random.lognormal(0, 0.06, len(names))
        years.append(
            pd.DataFrame({"branch": names, "year": year, "staff": staff, "rent": rent, "sales": made.astype(int)})
        )
    return pd.concat(years)


def main() -> None:
    random = np.random.RandomState(0)
    earlier = customers(random, 1, 1_500)
    later = customers(random, 1_501, 800, fee_rise=6)
    later.insert(len(later.columns) - 1, "old_score", 72 - later.months)
    all_sales = sales(random, pd.date_range("2024-01-01", "2026-01-28"))
    tables = {
        "customers": earlier,
        "customers-later": later,
        "customers-grown": pd.concat([earlier, later.drop(columns="old_score")]),
        "policies": policies(random, 5_000),
        "sales": all_sales[all_sales.day < "2026"],
        "sales-later": all_sales[all_sales.day >= "2026"],
        "branches": branches(random),
    }
    FOLDER.mkdir(exist_ok=True)
    for name, table in tables.items():
        table.to_csv(FOLDER / f"{name}.csv", index=False)


if __name__ == "__main__":
    main()
