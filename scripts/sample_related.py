"""Write a bounded sample of each table of related rows, with a manifest for `metal measure`.

    python scripts/sample_related.py FOLDER MANIFEST...

A long series keeps its latest rows, groups stay whole, and other tables keep rows at random.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

MOST_ROWS = 3_000
LONG_SERIES = 0.2  # distinct times for each row
# Of tables that share their origin with one of the corpus.
FAMILIES = {"school_maths": "hsb", "doctor_visits": "german_doctor_visits"}
NAMES = {"verbal_aggression": "verbal_aggression_in_groups"}


def sample_of(rows: pd.DataFrame, kind: str, column: str) -> pd.DataFrame:
    values = rows[column]
    if len(rows) <= MOST_ROWS:
        return rows
    if kind == "group":
        groups = np.random.RandomState(0).permutation(np.sort(values.unique()))
        return rows[values.isin(groups[: len(groups) * MOST_ROWS // len(rows)])]
    if values.nunique() > LONG_SERIES * len(rows):
        return rows.sort_values(column, kind="stable")[-MOST_ROWS:]
    return rows.sample(MOST_ROWS, random_state=0).sort_index()


def main(folder: Path, manifests: list[Path]) -> None:
    folder.mkdir(exist_ok=True)
    written = []
    for manifest in manifests:
        for table in pd.read_csv(manifest).to_dict("records"):
            rows = pd.read_parquet(manifest.parent / table["file"]).dropna(subset=[table["target"], table["column"]])
            table["family"] = FAMILIES.get(table["name"], table["name"])
            table["name"] = NAMES.get(table["name"], table["name"])
            if table["file"].startswith("../corpus"):  # it is in the repository already, with its rows at random
                corpus = pd.read_csv(manifest.parent / "../corpus/manifest.csv", index_col="name")
                table["source"] = corpus.source[table["name"]]
                table["name"] += "_in_time"
            table["file"] = f"{table['name']}.parquet"
            sample_of(rows, table["kind"], table["column"]).to_parquet(folder / table["file"], index=False)
            written.append(table)
    pd.DataFrame(written).to_csv(folder / "manifest.csv", index=False)


if __name__ == "__main__":
    main(Path(sys.argv[1]), list(map(Path, sys.argv[2:])))
