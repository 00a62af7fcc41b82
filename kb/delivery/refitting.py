"""Train a predictor's pipelines afresh on other rows, as scikit-learn's cross-validation does."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from kb.delivery.assembling import assemble_untested
from kb.delivery.later_rows import LaterRows
from kb.delivery.new_rows import as_times
from kb.delivery.predictor import Predictor
from kb.delivery.quantities import as_amounts
from kb.delivery.reference import summarise_rows
from kb.forecasting.forecaster import Forecaster
from kb.forecasting.summary import PanelSummary
from kb.steps.decisions import default_rule
from kb.steps.splitting import Relation
from kb.trials.panel_folds import PanelCells
from kb.trials.panels import mend_rows
from kb.trials.rows import Rows
from kb.types.fairness import Fairness
from kb.types.reading import Reading
from kb.types.recipes import REWEIGHTED
from solver.errors import MetalError
from solver.names import listed


def refit_predictor(predictor: Predictor, data: object, target: np.ndarray, weights: np.ndarray | None) -> Predictor:
    """The same recipe, trained on these rows. Its card keeps the goal and any time order, but has no scores."""
    table = LaterRows(predictor.reading, data)
    attributes = pd.concat([batch.attributes for batch in table])
    reading, labels = _encode_target(predictor.reading, target)
    reading = replace(reading, group=None)  # no rows are held out here to set the effects of groups
    card = replace(predictor.card, known_groups=None)
    split = card.split if card.split and card.split.kind == "time" and card.split.column in attributes else None
    relation = Relation(
        times=as_times(attributes[split.column]) if split else None, delay=split.delay if split else 0.0
    )
    if weights is not None:
        relation = relation.weighted_by(weights)
    rows = _with_protected_groups(predictor, table, Rows(reading, attributes, labels, relation))
    if predictor.panel:
        rows = _as_panel_rows(predictor, predictor.panel, rows)
    untrained = [_clone_for(pipeline, rows) for pipeline in predictor.pipelines]
    pipelines = [pipeline.fit(rows.attributes, rows.labels, rows.relation) for pipeline in untrained]
    fresh = assemble_untested(card.algorithm, pipelines, predictor.weights, rows)
    card = replace(card, scores={}, baseline={}, folds="", expected=None, expected_range=None, beats_baseline=None)
    card = replace(card, **vars(Fairness()), split=split, weight=None, rows=len(rows), rows_unused=0)
    card = replace(card, ranges=fresh.card.ranges, last_time=fresh.card.last_time, trained_at=fresh.card.trained_at)
    refitted = replace(fresh, card=card, reference=summarise_rows(rows, fresh.reading))
    if not rows.n_classes:  # no rows are held out here to calibrate a quantile anew
        return replace(refitted, rule=predictor.rule)
    class_sizes = np.bincount(labels, rows.weights).tolist()
    return replace(refitted, rule=default_rule(card.goal_metric, class_sizes, refitted.positive, refitted.kind))


def _with_protected_groups(predictor: Predictor, table: LaterRows, rows: Rows) -> Rows:
    """The rows with the model's groupings and, if it is reweighted, with the groups that set its weights."""
    card = predictor.card
    rows = replace(rows, groupings=predictor.reference.groupings if predictor.reference else ())
    if not any(name.endswith(REWEIGHTED) for name in card.members or [card.algorithm]):
        return rows
    if lacking := [name for name in card.protected if table.name_of(name) is None]:
        raise MetalError(f"The model is reweighted by {listed(lacking)}, which the table lacks.", "Add it, to train")
    return replace(rows, relation=replace(rows.relation, protected=table.protected_groups(rows.groupings)))


def _as_panel_rows(predictor: Predictor, summary: PanelSummary, rows: Rows) -> Rows:
    """The rows as the cells of a panel on the model's own calendar, added up and mended as its first history was."""
    if rows.relation.weights is not None and np.ptp(rows.relation.weights):
        raise MetalError("A forecaster of series cannot weigh its rows.", "Leave out sample_weight")
    time = summary.time_column
    series = summary.series_columns
    adds_up = bool(predictor.card.every)
    known = [name for name in rows.attributes if name not in (time, *series)]
    ceiling = summary.bounds[1] if np.nanmax(rows.labels) <= summary.bounds[1] else np.inf
    mended = mend_rows(rows.attributes, rows.labels, time, series, known, summary.grid, ceiling, adds_up=adds_up)
    cells = PanelCells(mended.panel, summary.horizon, *mended.cells.T)
    relation = Relation(times=as_times(mended.attributes[time]))
    return Rows(rows.reading, mended.attributes, mended.labels, relation, cells=cells)


def _clone_for(pipeline: Any, rows: Rows) -> Any:
    """The pipeline, untrained, with the settings that depend on its rows."""
    if not isinstance(pipeline, Forecaster):
        return clone(pipeline).set_params(n_classes=rows.n_classes)
    assert rows.cells is not None
    panel = rows.cells.panel
    return clone(pipeline).set_params(horizon=rows.cells.horizon + panel.n_unfinished, ceiling=panel.ceiling)


def _encode_target(reading: Reading, target: np.ndarray) -> tuple[Reading, np.ndarray]:
    """The reading with this target's classes, and the target as their indices; or else as numbers."""
    if not reading.target.levels:
        return reading, as_amounts(target)
    classes = np.unique(target).tolist()
    if set(classes) != set(reading.labels):  # else they keep their order, which monotone columns refer to
        reading = replace(
            reading, labels=tuple(classes), target=replace(reading.target, levels=tuple(map(str, classes)))
        )
    return reading, pd.Index(reading.labels).get_indexer(target)
