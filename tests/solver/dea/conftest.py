import pytest

from solver.dea.exact import ExactSolver


@pytest.fixture
def exact_solves(monkeypatch):
    """The optima that needed exact arithmetic. A broken back end would otherwise hide behind right scores."""
    optima, solve = [], ExactSolver.solve

    def watched(self, point, solutions):
        solve(self, point, solutions)
        optima.append(solutions.optima[point])

    monkeypatch.setattr(ExactSolver, "solve", watched)
    return optima
