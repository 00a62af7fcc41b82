"""One adapter for each library that trains models. Importing an adapter does not load its library."""

from kb.libraries import catboost, interpret, lightgbm, scikit_learn, xgboost
from kb.libraries.library import Library

LIBRARIES = {
    module.LIBRARY.package: module.LIBRARY for module in (scikit_learn, lightgbm, xgboost, catboost, interpret)
}
BOOSTERS = {package: library.boosting for package, library in LIBRARIES.items() if library.boosting}


def library_of(import_path: str) -> Library:
    """The library of the estimator at this path. METAL's own estimators are built on scikit-learn."""
    return LIBRARIES.get(import_path.partition(".")[0], scikit_learn.LIBRARY)
