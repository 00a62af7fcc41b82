"""Train a predictor's pipelines afresh on other rows, as scikit-learn's cross-validation does."""

from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.base import clone

from kb.delivery.assembling import assemble_untested
from kb.delivery.new_rows import as_times
from kb.delivery.predictor import Predictor
from kb.delivery.quantities import as_amounts
from kb.delivery.reference import summarise_rows
from kb.reading.applying import NewRows
from kb.steps.decisions import default_rule
from kb.steps.splitting import Relation
from kb.trials.rows import Rows
from kb.types.reading import Reading


def refit_predictor(predictor: Predictor, data: object, target: np.ndarray, weights: np.ndarray | None) -> Predictor:
    """The same recipe, trained on these rows. Its card keeps the goal and any time order, but has no scores."""
    attributes = pd.concat([batch.attributes for batch in NewRows(predictor.reading, data)])
    reading, labels = _encode_target(predictor.reading, target)
    card = predictor.card
    split = card.split if card.split and card.split.kind == "time" and card.split.column in attributes else None
    relation = Relation(times=as_times(attributes[split.column]) if split else None)
    if weights is not None:
        relation = relation.weighted_by(weights)
    rows = Rows(reading, attributes, labels, relation)
    untrained = [clone(pipeline).set_params(n_classes=rows.n_classes) for pipeline in predictor.pipelines]
    pipelines = [pipeline.fit(attributes, labels, relation) for pipeline in untrained]
    fresh = assemble_untested(card.algorithm, pipelines, predictor.weights, rows)
    card = replace(card, scores={}, baseline={}, folds="", expected=None, expected_range=None, beats_baseline=None)
    card = replace(card, split=split, weight=None, rows=len(rows), rows_unused=0)
    card = replace(card, ranges=fresh.card.ranges, last_time=fresh.card.last_time, trained_at=fresh.card.trained_at)
    refitted = replace(fresh, card=card, reference=summarise_rows(rows, fresh.reading))
    if not rows.n_classes:  # no rows are held out here to calibrate a quantile anew
        return replace(refitted, rule=predictor.rule)
    class_sizes = np.bincount(labels, rows.weights).tolist()
    return replace(refitted, rule=default_rule(card.goal_metric, class_sizes, refitted.positive, refitted.kind))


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
