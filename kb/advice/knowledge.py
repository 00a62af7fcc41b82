"""The canonical datasets of one task, as arrays of datasets by algorithms."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import mode

import numpy as np

from kb.environment import REFERENCE
from kb.recipes.catalogue import CATALOGUE
from kb.types.criteria import QUALITIES, TIMES
from kb.types.datasets import Characteristics, DatasetRecord, n_attributes
from kb.types.metrics import LEAST_QUALITY, POISSON, TWEEDIE
from kb.types.runs import AlgorithmRecord, Run
from kb.types.table import Task

FARTHEST_LOG_LOSS = 0.7

_N_LEADERS = 4
_LEAST_LOSS = 0.001  # of the baseline's, so that a perfect forecast has a logarithm
_LEAST_TABLES_OF_AMOUNTS = 8
_DEVIANCE_CRITERIA = {name for each in (POISSON, TWEEDIE) for name in (each.key, each.criterion)}


@dataclass(frozen=True, eq=False)
class Knowledge:
    """`status` is empty where an algorithm was never run, and `values` are NaN unless it finished."""

    task: Task
    records: tuple[DatasetRecord, ...]
    algorithms: tuple[str, ...]
    understandability: tuple[int | None, ...]
    status: np.ndarray
    values: Mapping[str, np.ndarray]
    rows: np.ndarray
    time_limit: float | None
    reference_seconds: float | None = None  # of the machine that all times are given for, if known

    def __len__(self) -> int:
        return len(self.records)

    @cached_property
    def index(self) -> dict[str, int]:
        return {record.name: position for position, record in enumerate(self.records)}

    @cached_property
    def characteristics(self) -> list[Characteristics]:
        return [record.comparable for record in self.records]

    @cached_property
    def is_of_panels(self) -> bool:
        """Whether its datasets were measured as panels. Tables and panels are never in one knowledge."""
        return any(record.goal.is_panel for record in self.records)

    @cached_property
    def families(self) -> np.ndarray:
        """A number for each dataset; one with no family is its own."""
        labels = [record.family or record.fingerprint or record.name for record in self.records]
        return np.unique(labels, return_inverse=True)[1]

    @cached_property
    def criteria(self) -> tuple[str, ...]:
        """Those known for at least half of the finished runs."""
        finished = (self.status == "ok").sum()
        return tuple(name for name, values in self.values.items() if 2 * (~np.isnan(values)).sum() >= max(finished, 1))

    @cached_property
    def is_relative(self) -> np.ndarray:
        """Where accuracy stands for best error over error."""
        return ~np.isnan(self.values["error"]).all(axis=1) if "error" in self.values else np.zeros(len(self), bool)

    @cached_property
    def digest(self) -> str:
        digest = hashlib.blake2b(repr((self.task, self.algorithms, self.characteristics, list(self.values))).encode())
        for array in (self.status, self.rows, self.families, *self.values.values()):
            digest.update(array.tobytes())
        return digest.hexdigest()

    def subset(self, positions: np.ndarray, columns: np.ndarray | None = None) -> "Knowledge":
        """These datasets and, if `columns` are given, only those algorithms."""
        columns = np.arange(len(self.algorithms)) if columns is None else columns
        cells = np.ix_(positions, columns)
        return replace(
            self,
            records=tuple(self.records[position] for position in positions),
            algorithms=tuple(self.algorithms[column] for column in columns),
            understandability=tuple(self.understandability[column] for column in columns),
            status=self.status[cells],
            values={name: values[cells] for name, values in self.values.items()},
            rows=self.rows[positions],
        )

    def for_metrics(self, *, are_deviances: bool) -> "Knowledge":
        """What bears on the deviances, or on all other metrics.

        Only tables of counts and claims are measured under deviances, and some algorithms under nothing else.
        """
        ours = CATALOGUE[self.task]
        is_usual = [not (name in ours and ours[name].needs_log_link) for name in self.algorithms]
        is_measured = ~np.isnan(self.values.get(POISSON.criterion, np.full(self.status.shape, np.nan)))
        if are_deviances and is_measured.any(axis=1).sum() >= _LEAST_TABLES_OF_AMOUNTS:
            return self.subset(np.flatnonzero(is_measured.any(axis=1)), np.flatnonzero(is_measured.any(axis=0)))
        usual = self.subset(np.arange(len(self)), np.flatnonzero(is_usual))
        return replace(
            usual, values={name: each for name, each in usual.values.items() if name not in _DEVIANCE_CRITERIA}
        )

    def weights(self, basis: Mapping[str, float]) -> np.ndarray:
        """A basis as a vector. It sums to 1, or to 0 if none of its datasets is left."""
        weights = np.zeros(len(self))
        for name, weight in basis.items():
            if name in self.index:
                weights[self.index[name]] = weight
        return weights / (weights.sum() or 1.0)

    def compute_log_losses(self, skill: str) -> np.ndarray:
        """The logarithm of each loss over that of the dataset's leaders, shape (datasets, algorithms).

        `skill` is a criterion that is 1 less a relative loss. The logarithms are clipped, since only the differences
        among the leaders matter. An algorithm that some datasets lack is no leader, so that all have one yardstick.
        """
        logs = np.log(np.maximum(1 - self.values[skill], _LEAST_LOSS))
        is_everywhere = (self.status != "").all(axis=0)
        rivals = logs[:, is_everywhere] if is_everywhere.any() else logs
        leaders = np.sort(rivals, axis=1)[:, :_N_LEADERS]
        yardsticks = np.nansum(leaders, axis=1) / np.maximum(np.sum(~np.isnan(leaders), axis=1), 1)
        return np.clip(logs - yardsticks[:, None], -FARTHEST_LOG_LOSS, FARTHEST_LOG_LOSS)

    def failures(self, target: Characteristics) -> np.ndarray:
        """Where a run counts 0 for this target: a crash, or a limit passed on a dataset that is no larger."""
        rows = target["n_examples"]
        no_larger = (self.rows <= rows) & (self.rows * self._widths <= rows * n_attributes(target))
        return (self.status == "failed") | (self._over_limit & no_larger[:, None])

    @cached_property
    def _over_limit(self) -> np.ndarray:
        return np.isin(self.status, ("time_limit", "memory_limit"))

    @cached_property
    def _widths(self) -> np.ndarray:
        return np.array([n_attributes(known) for known in self.characteristics])


def as_knowledge(
    task: Task,
    records: Iterable[DatasetRecord],
    runs: Mapping[int, list[Run]],
    known: Mapping[str, AlgorithmRecord],
    environments: Mapping[str, Mapping[str, str]],
) -> Knowledge:
    """`runs` holds each dataset's standing runs by the protocol, under its id.

    Times are brought to the machine that took most of them, where both machines have a reference time.
    """
    # Fitted arrays follow this order, so a new name must not change it.
    ordered = tuple(sorted(records, key=lambda record: record.fingerprint or record.name))
    placed = [(row, run) for row, record in enumerate(ordered) for run in runs[record.id]]
    algorithms = tuple(sorted({run.algorithm for _, run in placed}))
    columns = {algorithm: column for column, algorithm in enumerate(algorithms)}

    status = np.full((len(ordered), len(algorithms)), "", dtype="U12")
    criteria = sorted({name for _, run in placed for name in run.measurement.values})
    values = {name: np.full(status.shape, np.nan) for name in criteria}
    rows = np.array([record.characteristics["n_examples"] for record in ordered], dtype=float)
    references = {key: float(found[REFERENCE]) for key, found in environments.items() if REFERENCE in found}
    reference = references.get(mode([run.environment or "" for _, run in placed] or [""]))
    for row, run in placed:
        speed = reference / references.get(run.environment or "", reference) if reference else 1.0
        status[row, columns[run.algorithm]] = run.measurement.status
        rows[row] = run.measurement.rows or rows[row]
        for name, value in run.measurement.values.items():
            values[name][row, columns[run.algorithm]] = value * speed if name in TIMES else value
    for name in set(QUALITIES) & set(values):
        values[name] = np.maximum(values[name], LEAST_QUALITY)

    levels = tuple(known[algorithm].understandability for algorithm in algorithms)
    if any(level is not None for level in levels):  # an algorithm that has none counts as opaque
        values["understandability"] = np.where(status == "ok", [level or 0 for level in levels], np.nan)
    limits = [run.time_limit for _, run in placed if run.time_limit]
    time_limit = float(np.median(limits)) if limits else None
    return Knowledge(task, ordered, algorithms, levels, status, values, rows, time_limit, reference)
