"""Print pip constraints that pin each dependency to the lowest version that pyproject.toml allows."""

import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
extras = project["optional-dependencies"]
for requirement in (*project["dependencies"], *extras["boosters"], *extras["cluster"]):
    print(requirement.replace(">=", "==", 1))
