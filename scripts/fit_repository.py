"""Fit the arrays that a first use needs, into kb/repository/fitted. `make fitted` runs this."""

import os
import shutil
import tempfile
from pathlib import Path

from kb import service
from kb.advice import cache, forecasts
from kb.types.request import DataRequest


def main(scratch: Path) -> None:
    os.environ["METAL_CACHE"] = str(scratch)
    shutil.rmtree(cache.SHIPPED, ignore_errors=True)
    base = service.KnowledgeBase(scratch / "metal.db")
    for sample in ("wine", "diabetes"):  # one for each task
        service.advise(base, service.describe(DataRequest(f"sample:{sample}")), save=False)
    cache.SHIPPED.mkdir()
    for path in scratch.glob("fit-*.npz"):
        if (name := path.name.rpartition("-")[2]) != cache.file_name(forecasts.reference_key()):
            shutil.copy(path, cache.SHIPPED / name)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
