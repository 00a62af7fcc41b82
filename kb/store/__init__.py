"""The SQLite store. Its functions take an open database; `Store` opens one for each transaction."""

# Before pandas, which the store loads. To save or open a model, skops looks for each of SciPy's functions in all the
# modules that were loaded earlier, which would take a third of a second more.
import scipy.special  # noqa: F401
