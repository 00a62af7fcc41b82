"""Read the runs that MLflow exports, from its runs page or from `search_runs`, as trials on named datasets.

Their settings and their splits are the team's own, so they never make a dataset canonical.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import PureWindowsPath
from statistics import median

from kb.exchange import mlflow_names
from kb.exchange.bundle import Bundle, BundledDataset
from kb.exchange.mlflow_names import MSE, SCORE_NAMES, SEARCH_SCORE, SPLITS, ScoreKind
from kb.reading.strict import StrictTable
from kb.recipes.catalogue import CATALOGUE
from kb.types.datasets import DatasetRecord, checked_name
from kb.types.exchange import MLFLOW, RunHints
from kb.types.metrics import METRICS, RMSE, metric_named
from kb.types.runs import AlgorithmRecord, Measurement, Run
from kb.types.spreadsheet import unguarded
from kb.types.table import TASKS, Task
from solver.errors import MetalError, Note, Remedy
from solver.names import counted, find_name, joined, listed, loose, quoted

_FINISHED = "FINISHED"
_STATUSES = {_FINISHED, "FAILED", "KILLED", "RUNNING", "SCHEDULED"}
_PREFIX = re.compile(r"^(params|metrics|tags)\.")  # `search_runs` has these, and the runs page has none
_PARENT = "mlflow.parentRunId"
# The keys that can hold each thing, the most telling first.
_USUAL_KEYS = {
    "dataset": ("dataset", "dataset_name", "data", "data_name", "data_path", "data_file", "dataset_path", "table"),
    "algorithm": (
        *("estimator_name", "estimator_class", "model_type", "model_class", "algorithm", "algo", "model", "classifier"),
        *("regressor", "estimator", "steps", "mlflow.autologging", "model_name", "mlflow.runName", "name"),
    ),
    "examples": ("n_examples", "n_rows", "num_rows", "rows", "n_samples", "num_samples", "dataset_size", "train_rows"),
}
_ROLES = (*_USUAL_KEYS, *SCORE_NAMES)
_FILE_ENDING = re.compile(r"(?i)(\.(csv|tsv|parquet|xlsx?|feather|jsonl?|gz|zip))+$")
_DIGEST_AND_CONTEXT = re.compile(r" \([0-9a-f]{8}\).*")  # as the runs page shows a logged dataset


@dataclass(frozen=True)
class _LoggedRun:
    """`estimator` is the model's name as it was logged, and `algorithm` the catalogue's, if it has one."""

    id: str
    parent: str
    status: str
    dataset: str
    estimator: str
    algorithm: str | None
    n_examples: float | None
    scores: Mapping[ScoreKind, float]


def is_mlflow_export(table: StrictTable) -> bool:
    """Whether the table has the ids of runs, with MLflow's own words for their states."""
    return table.has("run_id") and table.has("status") and bool(_STATUSES & set(table.text("status")))


def read_mlflow_export(table: StrictTable, hints: RunHints, sizes: Mapping[str, float]) -> Bundle:
    """A dataset for each name in the runs, with each algorithm's median scores, and notes on all that is left out.

    `sizes` holds datasets' numbers of rows by name, and overrules the runs.
    """
    logged = _with_nesting_resolved(_RunReader(table, hints).read_runs())
    usable, notes = _select_usable(logged)
    by_dataset = defaultdict(list)
    for run in usable:
        by_dataset[loose(run.dataset)].append(run)
    sizes = {loose(name): size for name, size in sizes.items()}

    bundle = Bundle(notes=notes)
    alone = []
    for key, runs in by_dataset.items():
        found = {task: scores for task in TASKS if (scores := _summarise_scores(runs, task))}
        if not found:
            alone.append(runs[0].dataset)
        for task, scores in found.items():
            n_examples = int(sizes.get(key) or _count_examples(runs, hints))
            bundle.items.append(_build_dataset(runs[0].dataset, task, n_examples, scores))
            bundle.algorithms |= {name: _describe_algorithm(name, task) for name in scores}
    if not bundle.items:
        cause = "No dataset has the same score for two algorithms, so the runs compare nothing."
        raise MetalError(" ".join([cause, *(note.cause for note in notes)]), *(r for n in notes for r in n.remedies))
    if alone:
        bundle.notes.append(Note(f"Left out, for want of the same score for two algorithms: {listed(alone)}."))
    bundle.notes += _describe_import(bundle, usable)
    return bundle


class _RunReader:
    """Finds the columns of an export, and reads each row as a run."""

    def __init__(self, table: StrictTable, hints: RunHints) -> None:
        self._table = table
        self._hints = hints
        self._cells: dict[str, list[str | None]] = {}
        self._columns_by_key = defaultdict(list)
        for column in table.names:
            self._columns_by_key[loose(_PREFIX.sub("", column))].append(column)
        self._rows_by_id = {run_id: row for row, run_id in enumerate(table.text("run_id")) if run_id}
        known = sorted({name for ours in CATALOGUE.values() for name in ours})
        self._aliases = {loose(name): find_name(ours, known, "algorithm") for name, ours in hints.aliases.items()}
        given = {find_name(role, _ROLES, "role"): self._find_column(typed) for role, typed in hints.columns.items()}
        self._columns = {
            role: [given[role]] if role in given else self._under(*keys) for role, keys in _USUAL_KEYS.items()
        }
        self._score_kinds = self._find_score_columns({given[role]: role for role in SCORE_NAMES if role in given})

    def read_runs(self) -> list[_LoggedRun]:
        """One for each id, so that exports which were joined count no run twice."""
        runs = [self._read_run(row) for row in range(len(self._table))]
        return list({run.id or row: run for row, run in enumerate(runs)}.values())

    def _read_run(self, row: int) -> _LoggedRun:
        names = (mlflow_names.name_estimator(text) for text in self._texts(row, self._columns["algorithm"]))
        estimator = next(filter(None, names), "")
        algorithm = self._aliases.get(loose(estimator)) or mlflow_names.find_algorithm(estimator)
        if algorithm == "svm_rbf" and (kernel := self._text(row, self._under("kernel"))) not in ("", "rbf"):
            estimator = f"{estimator} {kernel}"
            algorithm = self._aliases.get(loose(estimator))
        dataset = _DIGEST_AND_CONTEXT.sub("", self._text(row, self._columns["dataset"]))
        if _FILE_ENDING.search(dataset):
            dataset = _FILE_ENDING.sub("", PureWindowsPath(dataset).name)  # which knows both kinds of slash
        sizes = [_as_number(text) for text in self._texts(row, self._columns["examples"])]
        return _LoggedRun(
            id=self._text(row, self._under("run_id")),
            parent=self._text(row, self._under(_PARENT)),
            status=self._text(row, [self._table.find("status")]),
            dataset=dataset or self._hints.name or "",
            estimator=estimator,
            algorithm=algorithm,
            n_examples=next((size for size in sizes if size and 1 <= size < math.inf), None),
            scores=self._read_scores(row, estimator),
        )

    def _read_scores(self, row: int, estimator: str) -> dict[ScoreKind, float]:
        scores: dict[ScoreKind, float] = {}
        for column, kind in self._score_kinds.items():
            if not (text := self._text(row, [column])):
                continue
            place = f"Line {self._table.line(row)}: {quoted(column)} is {quoted(text)}"
            if (value := _as_number(text)) is None:
                raise MetalError(f"{place}, which is not a number.", "Correct the cell")
            metric = self._find_search_metric(row, estimator) if kind.metric == SEARCH_SCORE else kind.metric
            if not (metric and math.isfinite(value)):
                continue
            if metric == MSE:
                metric = RMSE.name
                value = math.sqrt(abs(value))
            if METRICS[metric].is_loss:
                value = abs(value)  # scikit-learn's searches negate a loss
            elif 1 < value <= 100:
                value /= 100
            if not METRICS[metric].is_loss and not METRICS[metric].least <= value <= 1:
                raise MetalError(f"{place}, which {METRICS[metric].title} cannot be.", "Correct the cell")
            scores.setdefault(replace(kind, metric=metric), value)
        return scores

    def _find_search_metric(self, row: int, estimator: str) -> str | None:
        """What a parameter search scored by. Its trials do not say, so without their parent that is not known."""
        is_search = bool(self._text(row, self._under("estimator")))
        search = row if is_search else self._rows_by_id.get(self._text(row, self._under(_PARENT)))
        if search is None:
            return None
        scoring = self._text(search, self._under("scoring"))
        if scoring in ("", "None"):
            return mlflow_names.find_default_metric(estimator)
        kind = mlflow_names.find_score_kind(scoring)
        return kind.metric if kind else None

    def _find_score_columns(self, given: Mapping[str, str]) -> dict[str, ScoreKind]:
        """What each column of scores holds. One that the user names replaces all others of its metric."""
        kinds = {column: ScoreKind(metric) for column, metric in given.items()}
        # Of validation_0 and validation_1, the first is usually the training rows.
        for column in sorted(self._table.names, reverse=True):
            kind = (
                None
                if column.startswith(("params.", "tags."))
                else mlflow_names.find_score_kind(_PREFIX.sub("", column))
            )
            if kind and column not in given and kind.metric not in given.values():
                kinds[column] = kind
        return kinds

    def _find_column(self, typed: str) -> str:
        return typed if typed in self._table.names else next(iter(self._under(typed)), None) or self._table.find(typed)

    def _under(self, *keys: str) -> list[str]:
        """The columns that hold these keys, as a parameter, a metric or a tag."""
        return [column for key in keys for column in self._columns_by_key.get(loose(key), ())]

    def _read_column(self, column: str) -> list[str | None]:
        if column not in self._cells:
            self._cells[column] = self._table.text(column)
        return self._cells[column]

    def _texts(self, row: int, columns: Iterable[str]) -> list[str]:
        cells = (self._read_column(column)[row] for column in columns)
        return [unguarded(cell) for cell in cells if cell and cell != "-"]

    def _text(self, row: int, columns: Iterable[str]) -> str:
        return next(iter(self._texts(row, columns)), "")


def _as_number(text: str) -> float | None:
    """The number in a cell, which a spreadsheet may have given separators of thousands or a decimal comma."""
    has_thousands = re.fullmatch(r"-?[1-9]\d{0,2}(,\d{3})+(\.\d*)?", text)
    try:
        return float(text.replace(",", "" if has_thousands else "."))
    except ValueError:
        return None


def _with_nesting_resolved(runs: Sequence[_LoggedRun]) -> list[_LoggedRun]:
    """The runs, where a child has what only its parents logged, and a search that has a score stands for its trials."""
    by_id = {run.id: run for run in runs if run.id}
    resolved = []
    for run in runs:
        parent = by_id.get(run.parent)
        if parent and parent.status == _FINISHED and parent.scores and parent.algorithm == run.algorithm:
            continue
        seen = {run.id}
        while parent and parent.id not in seen:
            seen.add(parent.id)
            run = replace(run, dataset=run.dataset or parent.dataset, n_examples=run.n_examples or parent.n_examples)
            # A search's trial is often called by a number, or at random.
            if not run.algorithm and not mlflow_names.find_default_metric(run.estimator):
                run = replace(run, algorithm=parent.algorithm)
            parent = by_id.get(parent.parent)
        resolved.append(run)
    parents = {run.parent for run in runs}
    return [run for run in resolved if run.scores or run.id not in parents]


def _select_usable(runs: Sequence[_LoggedRun]) -> tuple[list[_LoggedRun], list[Note]]:
    """The finished runs that have a score, a known algorithm and a dataset, and a note on each kind of the others.

    It refuses where no run is left. A failed run more often tells of a script than of its algorithm.
    """
    notes = []

    def keep(kept: list[_LoggedRun], total: int, why: str, *remedies: Remedy | str) -> list[_LoggedRun]:
        if not kept:
            raise MetalError(f"No run can be used, since {why}.", *remedies)
        if len(kept) < total:
            notes.append(Note(f"Left out {counted(total - len(kept), 'run')}, since {why}.", *remedies))
        return kept

    states = sorted({run.status.lower() or "of no status" for run in runs if run.status != _FINISHED})
    finished = keep([run for run in runs if run.status == _FINISHED], len(runs), f"they are {joined(states, 'or')}")
    scored = keep(
        [run for run in finished if run.scores],
        len(finished),
        "METAL finds no score on held-out rows",
        Remedy(f"Name a column that holds {joined(list(SCORE_NAMES), 'or')}", "column", "roc_auc=COL"),
    )
    strangers = [name for name, _ in Counter(run.estimator for run in scored if not run.algorithm).most_common()]
    unknown = listed(filter(None, strangers), 3, "or")
    example = next((name for name in strangers if re.fullmatch(r"[\w.-]+", name)), "MODEL")
    known = keep(
        [run for run in scored if run.algorithm],
        len(scored),
        f"METAL has no algorithm called {unknown}" if unknown else "they name no model",
        Remedy("Say which of METAL's it is most like", "alias", f"{example}=ALGORITHM"),
        Remedy("Or name the column that holds the model", "column", "algorithm=COL"),
    )
    named = keep(
        [run for run in known if run.dataset],
        len(known),
        "they name no dataset",
        Remedy("Name the column that tells it", "column", "dataset=COL"),
        Remedy("Or, if they all used one table, name that", "name", "NAME"),
    )
    return named, notes


def _summarise_scores(runs: Sequence[_LoggedRun], task: Task) -> dict[str, dict[str, float]]:
    """By algorithm, the median of each metric that at least two have on one kind of split.

    The best of an algorithm's runs would favour whichever was run most often.
    """
    logged: dict[ScoreKind, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for run in runs:
        for kind, value in run.scores.items():
            if METRICS[kind.metric].task == task and run.algorithm in CATALOGUE[task]:
                logged[kind][run.algorithm].append(value)
    summary: dict[str, dict[str, float]] = defaultdict(dict)
    for metric in sorted({kind.metric for kind in logged}):
        widest = max((logged.get(ScoreKind(metric, split), {}) for split in SPLITS), key=len)
        if len(widest) > 1:
            for algorithm, values in widest.items():
                summary[algorithm][METRICS[metric].key] = median(values)
    return summary


def _count_examples(runs: Sequence[_LoggedRun], hints: RunHints) -> float:
    """The dataset's number of rows, which tells how much of a difference is noise."""
    if logged := [run.n_examples for run in runs if run.n_examples]:
        return median(logged)
    if not hints.examples:
        raise MetalError(
            f"The runs on {quoted(runs[0].dataset)} do not say how many rows it has, which tells their noise.",
            Remedy("Give a rough number", "examples", "ROWS"),
            Remedy("Or name the column that holds it", "column", "examples=COL"),
            Remedy("Or give a table with the columns dataset and n_examples", "datasets", "FILE"),
        )
    return hints.examples


def _build_dataset(name: str, task: Task, n_examples: int, scores: Mapping[str, Mapping[str, float]]) -> BundledDataset:
    record = DatasetRecord(
        name=checked_name(f"{name}-{MLFLOW}"),  # the table's own name stays free for its consultation
        task=task,
        characteristics={"n_examples": n_examples},
        origin="imported",
        fingerprint=f"{MLFLOW}:{task}:{loose(name)}",
    )
    measurements = (
        Measurement(algorithm, "ok", scores[algorithm], rows=n_examples, folds=1) for algorithm in sorted(scores)
    )
    return BundledDataset(record, name, [Run(each, origin="imported", trial=True) for each in measurements])


def _describe_algorithm(name: str, task: Task) -> AlgorithmRecord:
    return AlgorithmRecord(name, CATALOGUE[task][name].title, CATALOGUE[task][name].understandability)


def _describe_import(bundle: Bundle, runs: Sequence[_LoggedRun]) -> list[Note]:
    """Notes on what the runs were taken for, and on where they will count."""
    keys = {(key, item.record.task) for item in bundle.items for run in item.runs for key in run.measurement.values}
    titles = sorted({metric_named(key, task).title for key, task in keys})
    names = listed([item.record.name for item in bundle.items])
    taken_for = {run.algorithm: run.estimator for run in reversed(runs) if run.estimator}
    pairs = joined([f"{quoted(estimator)} as {algorithm}" for algorithm, estimator in sorted(taken_for.items())])
    causes = (
        f"Read {counted(len(runs), 'MLflow run')}, by each algorithm's median {joined(titles)}: {pairs}.",
        f"They are stored as {names}. Advice on a table of such a name, whatever its date, now learns from them.",
    )
    return [Note(cause, level="fact") for cause in causes]
