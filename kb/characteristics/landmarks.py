"""Cross-validated scores of tiny models, and their differences."""

from collections import defaultdict

import numpy as np
import sklearn
from sklearn.metrics import accuracy_score, r2_score
from sklearn.tree import ExtraTreeRegressor

from kb.characteristics import tiny_models
from kb.characteristics.sample import Sample
from kb.characteristics.tiny_models import TrainTestArrays

# (rows up to, parts, parts tested): about the same work at every size
_SCHEMES = ((700, 5, 5), (1_500, 3, 3), (3_000, 3, 2))
_LARGE_SCHEME = (3, 1)


def landmark_measures(sample: Sample) -> dict[str, float]:
    encoded = sample.encoded
    responses = sample.responses
    rows = len(sample.labels)
    parts, tested = next((scheme[1:] for scheme in _SCHEMES if rows <= scheme[0]), _LARGE_SCHEME)
    part_of = np.arange(rows) % parts  # the rows are shuffled already
    predictions = defaultdict(list)
    shapes = []
    for part in range(tested):
        train = part_of != part
        test = part_of == part
        split = TrainTestArrays(
            encoded[train], responses[train], encoded[test], sample.numeric.shape[1], sample.classifies
        )
        with sklearn.config_context(skip_parameter_validation=True):
            trees = tiny_models.grow_extra_trees(split, len(split.train))
            for name, prediction in _predict(split, trees).items():
                predictions[name].append(prediction)
        shapes += [_shape(tree) for tree in trees]

    tested_rows = np.concatenate([np.flatnonzero(part_of == part) for part in range(tested)])
    pooled = {name: np.vstack(pieces) for name, pieces in predictions.items()}
    scores = {name: _score(sample, tested_rows, prediction) for name, prediction in pooled.items()}
    on_a_quarter = scores.pop("quarter")
    flexible = max(scores[name] for name in ("extra_trees", "boosting", "kernel", "10nn"))
    measures = {f"landmark_{name}": score for name, score in scores.items()}
    if sample.classifies and (variance := responses[tested_rows].var(axis=0).mean()):
        for name in scores:
            error = np.mean((np.clip(pooled[name], 0, 1) - responses[tested_rows]) ** 2)
            measures[f"brier_{name}"] = max(1 - error / variance, -1.0)
    leaf_share, depth = np.mean(shapes, axis=0)
    return measures | {
        "nonlinear_gain": flexible - scores["linear"],
        "interaction_gain": flexible - scores["additive"],
        "ensemble_gain": scores["extra_trees"] - scores["tree"],
        "learning_slope": scores["extra_trees"] - on_a_quarter,
        "tree_leaf_share": leaf_share,
        "tree_depth": depth,
    }


def _predict(split: TrainTestArrays, trees: list) -> dict[str, np.ndarray]:
    predictions = {
        "shallow_tree": tiny_models.single_tree(split, max_depth=3),
        "tree": tiny_models.single_tree(split, min_samples_leaf=5, max_depth=20),
        "extra_trees": tiny_models.vote(trees, split),
        "quarter": tiny_models.vote(tiny_models.grow_extra_trees(split, len(split.train) // 4), split),
        "boosting": tiny_models.boosting(split),
        "linear": tiny_models.linear(split),
        "additive": tiny_models.additive(split),
        "kernel": tiny_models.kernel(split),
        "1nn": tiny_models.nearest(split, 1),
        "10nn": tiny_models.nearest(split, 10),
    }
    if split.classifies:
        predictions["naive_bayes"] = tiny_models.gaussian(split, independent=True)
        predictions["quadratic"] = tiny_models.gaussian(split, independent=False)
    return predictions


def _score(sample: Sample, rows: np.ndarray, predictions: np.ndarray) -> float:
    if sample.classifies:
        return accuracy_score(sample.labels[rows], predictions.argmax(axis=1))
    return max(r2_score(sample.labels[rows], predictions[:, 0]), -1.0)


def _shape(tree: ExtraTreeRegressor) -> tuple[float, float]:
    """Leaves for each row, and the mean depth of a row."""
    rows_by_node = tree.tree_.n_node_samples
    return tree.get_n_leaves() / rows_by_node[0], rows_by_node.sum() / rows_by_node[0] - 1
