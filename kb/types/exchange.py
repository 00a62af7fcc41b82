"""What a user tells an import, and what an import or an export did."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from solver.errors import MetalError, Note, Remedy
from solver.names import counted, quoted

MLFLOW = "mlflow"  # ends the name, and begins the fingerprint, of a dataset that is known from MLflow's runs


@dataclass(frozen=True)
class RunHints:
    """What MLflow's runs do not tell. `name` and `examples` are for the runs that have none.

    `columns` holds a column for each role, and `aliases` METAL's algorithm for each of the runs' models.
    """

    name: str | None = None
    examples: int | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    aliases: Mapping[str, str] = field(default_factory=dict)


NO_HINTS = RunHints()


def parse_hints(name: str | None, examples: int | None, column: Iterable[str], alias: Iterable[str]) -> RunHints:
    """The hints as they were typed, each column as ROLE=COL and each alias as MODEL=ALGORITHM."""
    if examples is not None and not (isinstance(examples, int) and examples >= 1):
        raise MetalError(f"A dataset has 1 row or more, not {examples!r}.", Remedy("Give a whole number", "examples"))
    columns = _parse_pairs(column, Remedy("Write it as dataset=COL", "column", "dataset=COL"))
    aliases = _parse_pairs(alias, Remedy("Write it as MyNet=mlp", "alias", "MyNet=mlp"))
    return RunHints(name or None, examples, columns, aliases)


def _parse_pairs(texts: Iterable[str], remedy: Remedy) -> dict[str, str]:
    pairs = {}
    for text in texts:
        left, _, right = map(str.strip, text.partition("="))
        if not (left and right):
            raise MetalError(f"{quoted(text)} is not two names with = between them.", remedy)
        pairs[left] = right
    return pairs


@dataclass(frozen=True)
class Imported:
    """`kept` counts the results that were passed over, because METAL had measured them itself."""

    datasets: int
    results: int
    algorithms: int
    kept: int
    notes: tuple[Note, ...]

    @property
    def summary(self) -> list[str]:
        """The counts, as sentences."""
        totals = f"{counted(self.algorithms, 'algorithm')} on {counted(self.datasets, 'dataset')}"
        passed_over = [f"Passed over {counted(self.kept, 'result')} that METAL has measured itself."]
        return [f"Imported {counted(self.results, 'result')} of {totals}.", *(passed_over if self.kept else [])]


@dataclass(frozen=True)
class Exported:
    """`notes` name the datasets that were left out, and say why."""

    datasets: int
    notes: tuple[Note, ...]
