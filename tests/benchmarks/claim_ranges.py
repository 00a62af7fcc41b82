"""How often a range of 80% holds for counts and amounts that are mostly 0, in each tenth of the predicted risk.

python tests/benchmarks/claim_ranges.py MANIFEST [TRAINING_ROWS] [ALGORITHM]

The manifest is the corpus's. Each table of claims is shuffled, and judged on rows that the model has not seen. The
baseline is the 10th and 90th percentile of a Poisson count whose mean is the prediction. For amounts, that count is of
claims of the mean size.
"""

import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import poisson

import kb

COVERAGE = 0.8
MOST_JUDGED_ROWS = 30_000
# The table, its exposure, and whether it has counts. In the last three, the count stops at 1.
CASES = [
    ("mine_injuries", "EMP_HRS_TOTAL", True),
    ("mine_injuries", None, True),
    ("belgian_motor_losses", "expo", False),
    ("french_pricing_game_losses", None, False),
    ("health_fund_costs", "policy_years", False),
    ("health_fund_costs", None, False),
    ("norwegian_auto_claims", "Expo", True),
    ("swedish_motorcycle_claims", "Exposure", True),
    ("french_motor_claims", "Exposure", True),
]
SLOW_COLUMNS = ["postcode", "pol_insee_code", "vh_model", "RecordBeg", "YEAR"]


def describe(name, truth, low, high, tenths):
    is_held = (low <= truth) & (truth <= high)
    is_impossible = np.ceil(low) > high
    held = " ".join(f"{100 * is_held[tenth].mean():3.0f}" for tenth in tenths)
    widths = " ".join(f"{(high - low)[tenth].mean():.3g}" for tenth in tenths)
    print(f"  {name:8} held {is_held.mean():.1%}, by tenth {held}; no whole number in {is_impossible.mean():.1%}")
    print(f"  {'':8} mean width {(high - low).mean():.3g}, by tenth {widths}", flush=True)


def measure(frame, exposure, is_count, n_training, algorithm, knowledge_base):
    target = frame.columns[-1]
    frame = frame.drop(columns=SLOW_COLUMNS, errors="ignore").astype({target: float}).sample(frac=1, random_state=0)
    if exposure:
        frame = frame[frame[exposure] > 0]
    training = frame[:n_training]
    judged = frame[n_training:][:MOST_JUDGED_ROWS]
    goal = {"exposure": exposure, "metric": "poisson" if is_count else "tweedie"}
    model = kb.fit(
        training, target, algorithm=algorithm, task="regression", independent=True, kb=knowledge_base, **goal
    )
    truth = judged[target].to_numpy()
    predictions, low, high = model.predict_range(judged, COVERAGE).to_numpy().T
    tenths = np.array_split(np.argsort(predictions, kind="stable"), 10)
    describe("METAL", truth, low, high, tenths)
    claim_size = 1 if is_count else training[target][training[target] > 0].mean()
    describe(
        "Poisson", truth, *(claim_size * end for end in poisson.interval(COVERAGE, predictions / claim_size)), tenths
    )


def main(manifest, n_training=8_000, algorithm="glm"):
    warnings.simplefilter("ignore")
    files = pd.read_csv(manifest, index_col="name")["file"]
    for name, exposure, is_count in CASES:
        print(f"{name}, exposure {exposure}")
        with tempfile.TemporaryDirectory() as scratch:
            frame = pd.read_parquet(Path(manifest).parent / files[name])
            measure(frame, exposure, is_count, int(n_training), algorithm, Path(scratch) / "metal.db")


if __name__ == "__main__":
    main(*sys.argv[1:]) if sys.argv[1:] else sys.exit(__doc__)
