"""Statistical and information measures of a sample."""

import numpy as np

from kb.characteristics.sample import Sample

_BINS = 10


def entropy(counts: np.ndarray) -> float:
    shares = counts[counts > 0] / counts.sum()
    return float(-(shares * np.log2(shares)).sum())


def shape_measures(sample: Sample) -> dict[str, float]:
    rows = len(sample.labels)
    distinct_rows = {row.tobytes() for row in np.column_stack([sample.numeric, sample.symbolic])}
    measures = {"duplicate_share": 1 - len(distinct_rows) / rows}
    numeric = sample.numeric[:, sample.numeric.any(axis=0)]
    if numeric.size:
        squares = numeric * numeric
        measures |= {
            "skewness": np.abs((squares * numeric).mean(axis=0)).mean(),
            "kurtosis": (squares * squares).mean() - 3,
            "outlier_share": (squares > 9).mean(),
            "distinct_share": float(np.mean([len(np.unique(column)) for column in numeric.T])) / rows,
        }
    if not sample.classifies and sample.labels.any():
        measures |= {
            "target_skewness": (sample.labels**3).mean(),
            "target_kurtosis": (sample.labels**4).mean() - 3,
            "target_distinct_share": len(np.unique(sample.labels)) / rows,
        }
    return measures


def correlation_measures(sample: Sample) -> dict[str, float]:
    rows = len(sample.labels)
    measures = {}
    numeric = sample.numeric[:, sample.numeric.any(axis=0)]
    target = _orthonormal_basis(sample.responses)
    attributes = _orthonormal_basis(sample.encoded)
    if numeric.shape[1] > 1:
        correlations = numeric.T @ numeric / rows
        measures["attribute_correlation"] = np.abs(correlations[np.triu_indices_from(correlations, 1)]).mean()
    if numeric.size and target.size:
        # Against classes this is the correlation ratio.
        measures["target_correlation"] = np.linalg.norm(target.T @ numeric, axis=0).mean() / np.sqrt(rows)
    if attributes.size and target.size:
        measures["canonical_correlation"] = min(float(np.linalg.norm(attributes.T @ target, 2)), 1.0)
    return measures


def information_measures(sample: Sample) -> dict[str, float]:
    """Numbers, and a numeric target, are cut into ten bins of equal frequency."""
    target = sample.labels if sample.classifies else _binned(sample.labels)
    target_entropy = entropy(np.bincount(target))
    columns = [*(_binned(column) for column in sample.numeric.T), *sample.symbolic.T]
    entropies = np.array([entropy(np.bincount(column)) for column in columns])
    joint = np.array([entropy(np.bincount(column * (target.max() + 1) + target)) for column in columns])
    shared = np.maximum(entropies + target_entropy - joint, 0)
    measures = {
        "attribute_entropy": entropies.mean(),
        "mutual_information": shared.mean(),
        "max_mutual_information": shared.max(),
    }
    if shared.mean() > 1e-12:
        measures["equivalent_attributes"] = target_entropy / shared.mean()
        measures["noise_signal_ratio"] = (entropies.mean() - shared.mean()) / shared.mean()
    return measures


def _binned(values: np.ndarray) -> np.ndarray:
    distinct, codes = np.unique(values, return_inverse=True)
    if len(distinct) <= _BINS:
        return codes
    return np.searchsorted(np.quantile(values, np.arange(1, _BINS) / _BINS, method="lower"), values)


def _orthonormal_basis(columns: np.ndarray) -> np.ndarray:
    centred = columns - columns.mean(axis=0)
    variances, directions = np.linalg.eigh(centred.T @ centred)
    real = variances > 1e-9 * max(variances.max(), 1.0)
    return centred @ (directions[:, real] / np.sqrt(variances[real]))
