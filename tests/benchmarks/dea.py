"""Time the DEA ranker against a `scipy.optimize.linprog` loop, and against dealib and Pyfrontier if they import.

    python tests/benchmarks/dea.py [ranking] [advice] [scale] [wide] [printing] [bootstrap] [coverage] [peers]

Times are CPU seconds of this process and its children: the best of a few runs, with Pyomo's build and compile
included in each and imports not. Scores are compared with the loop's, and the largest difference is printed.
"""

import argparse
import resource
import sys
import tempfile
import time
from dataclasses import astuple, dataclass
from pathlib import Path

import numpy as np
from scipy.optimize import linprog

import solver
from solver.dea.matrix import compile_programme
from solver.dea.scoring import score_tables

INPUTS, OUTPUTS = ("x1", "x2", "x3"), ("y1", "y2")
SETTINGS = {
    "Universal Radial VRS": {},
    "Universal Additive VRS": {"model": "universal-additive"},
    "CCR": {"model": "radial", "rts": "crs"},
    "BCC": {"model": "radial"},
    "Andersen-Petersen CRS": {"model": "super", "rts": "crs"},
}
BALANCED = solver.Ranker(
    inputs=("train_time", "test_time", "model_size"),
    outputs=("accuracy",),
    trade=("train_time=0.1:0.5@1s", "test_time=0.1:0.5@10ms", "model_size=0.1:0.5@1MB"),
)


def cpu_seconds():
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def timed(work, *arguments, runs=1):
    times = []
    for _ in range(runs):
        compile_programme.cache_clear()
        start = cpu_seconds()
        result = work(*arguments)
        times.append(cpu_seconds() - start)
    return min(times), np.asarray(result, dtype=float)


def random_table(units):
    return np.random.default_rng(units).uniform(1, 100, (units, len(INPUTS + OUTPUTS)))


def wide_table(units, orders):
    return np.round(10 ** np.random.default_rng(units).uniform(0, orders, (units, len(INPUTS + OUTPUTS))))


def algorithm_tables(count, algorithms=18):
    rng = np.random.default_rng(count)
    lowest, highest = [-3, -4, 3, np.log10(0.7)], [2, 0, 8, np.log10(0.95)]
    return list(10 ** rng.uniform(lowest, highest, (count, algorithms, 4)))


def metal(table, settings):
    ranking = solver.rank(dict(zip(INPUTS + OUTPUTS, table.T, strict=True)), INPUTS, OUTPUTS, **settings)
    return [result.score for result in sorted(ranking.ranking, key=lambda result: int(result.unit))]


def envelop(cost, moves, peers, point, vrs, bounds):
    """The largest cost @ m such that a mix of the peers, less moves @ m, is at least the point. NaN if none."""
    convexity = {"A_eq": [np.append(np.ones(len(peers)), np.zeros(len(cost)))], "b_eq": [1]} if vrs else {}
    lower = np.append(np.zeros(len(peers)), bounds)
    result = linprog(
        np.append(np.zeros(len(peers)), -np.array(cost)),
        A_ub=np.hstack([-peers.T, moves]),
        b_ub=-point,
        bounds=np.column_stack([lower, np.full(len(lower), np.inf)]),
        **convexity,
    )
    return -result.fun if result.status == 0 else np.nan


def universal_loop(net, additive=False, prices=()):
    net = np.vstack([net, net.min(axis=0)])
    sigma = net.std(axis=0)
    ones, zeros = np.ones(len(sigma)), np.zeros(len(sigma))
    moves = np.column_stack([sigma, *prices])
    inefficiencies = []
    for unit, point in enumerate(net):
        others = np.delete(net, unit, axis=0)
        if not additive:
            value = envelop([1] + [0] * len(prices), moves, others, point, True, [-np.inf] + [0] * len(prices))
        elif np.isnan(value := envelop(ones, np.diag(sigma), others, point, True, zeros)):
            value = envelop(-ones, -np.diag(sigma), others, point, True, zeros)
        inefficiencies.append(value)
    return 1 - np.array(inefficiencies[:-1]) / inefficiencies[-1]


def linprog_loop(table, settings):
    model = settings.get("model", "universal-radial")
    net = table * np.repeat([-1, 1], [len(INPUTS), len(OUTPUTS)])
    if model.startswith("universal"):
        return universal_loop(net, additive=model == "universal-additive")
    scores = []
    for unit, point in enumerate(net):
        peers = np.delete(net, unit, axis=0) if model == "super" else net
        direction = np.maximum(-point, 0)[:, None]
        scores.append(1 - envelop([1], direction, peers, point, settings.get("rts") != "crs", [-np.inf]))
    return scores


def balanced_loop(tables):
    cost, accuracy = np.eye(4)[:3], np.eye(4)[3]
    prices = [*(cost - 0.001 * accuracy), *(0.005 * accuracy - cost)]
    nets = [np.column_stack([-np.log10(table[:, :3] + [1, 0.01, 1e6]), table[:, 3]]) for table in tables]
    return [universal_loop(net, prices=prices) for net in nets]


def compare(label, ours, loop):
    difference = np.abs(ours[1] - loop[1]).max()
    print(f"| {label} | {1e3 * ours[0]:,.1f} | {1e3 * loop[0]:,.0f} | {loop[0] / ours[0]:.1f} | {difference:.0e} |")


def time_ranking():
    print("\n| Model | Units | METAL, ms | Loop, ms | Times faster | Largest difference |")
    for name, settings in SETTINGS.items():
        for units, our_runs, loop_runs in ((20, 5, 5), (1000, 2, 1)):
            table = random_table(units)
            ours = timed(metal, table, settings, runs=our_runs)
            compare(f"{name} | {units:,}", ours, timed(linprog_loop, table, settings, runs=loop_runs))


def time_advice():
    print("\n| Tables | METAL, ms | Loop, ms | Times faster | Largest difference |")
    for count, runs in ((15, 3), (200, 1)):
        tables = algorithm_tables(count)
        compare(count, timed(score_tables, BALANCED, tables, runs=runs), timed(balanced_loop, tables, runs=runs))


def time_scale():
    print("\n| Model | 1,000 units, s | 10,000 units, s | Ratio |")
    for name, settings in SETTINGS.items():
        small, large = (timed(metal, random_table(units), settings)[0] for units in (1000, 10_000))
        print(f"| {name} | {small:.2f} | {large:.2f} | {large / small:.1f} |")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    print(f"Peak memory of the process: {peak:.0f} MB")


def time_wide():
    print("\n| Model, 1,000 units | Uniform, s | Seven orders, s | Nine orders, s |")
    for name, settings in SETTINGS.items():
        tables = random_table(1000), wide_table(1000, 7), wide_table(1000, 9)
        print(f"| {name} |", *(f"{timed(metal, table, settings)[0]:.2f} |" for table in tables))


def time_printing():
    from click.testing import CliRunner

    from kb import service
    from metal_tui.cli import cli

    rank_file, scoring = service.rank_file, []

    def timed_ranking(*arguments, **settings):
        start, ranked = cpu_seconds(), rank_file(*arguments, **settings)
        scoring.append(cpu_seconds() - start)
        return ranked

    service.rank_file = timed_ranking
    print("\n| 10,000 units as | Reading and scoring, s | Printing, s | Ratio |")
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "units.csv"
        np.savetxt(path, random_table(10_000), "%.4f", ",", header=",".join(INPUTS + OUTPUTS), comments="")
        words = ["rank", str(path), "--inputs", ",".join(INPUTS), "--outputs", ",".join(OUTPUTS)]
        CliRunner().invoke(cli, words, catch_exceptions=False)  # for the imports
        for form in ("--format table", "--format csv", "--format json", "--details"):
            start = cpu_seconds()
            assert CliRunner().invoke(cli, [*words, *form.split()], catch_exceptions=False).exit_code == 0
            printing = cpu_seconds() - start - scoring[-1]
            print(f"| `{form}` | {scoring[-1]:.2f} | {printing:.2f} | {printing / scoring[-1]:.2f} |")


@dataclass(frozen=True)
class Simulation:
    """Tables under a Cobb-Douglas frontier, which is concave unless returns are constant."""

    inputs: int
    outputs: int
    units: int
    waste: str = "half-normal"
    rts: str = "vrs"
    orientation: str = "in"

    def draw(self, seed):
        """A table, and each unit's true θ or φ."""
        rng = np.random.default_rng(seed)
        needed = rng.uniform(10, 20, (self.units, self.inputs))
        size = needed.prod(axis=1, keepdims=True) ** ((0.8 if self.rts == "vrs" else 1) / self.inputs)
        mix = np.abs(rng.standard_normal((self.units, self.outputs)))
        made = size * mix / np.linalg.norm(mix, axis=1, keepdims=True)
        factors = WASTES[self.waste](rng, size)
        if self.orientation == "out":
            return np.hstack([needed, made / factors]), factors[:, 0]
        return np.hstack([needed * factors, made]), 1 / factors[:, 0]


# The factor by which each unit falls short of the frontier
WASTES = {
    "half-normal": lambda rng, size: 1 + np.abs(rng.normal(0, 0.3, size.shape)),
    "beta": lambda rng, size: 1 / rng.beta(5, 1.5, size.shape),
    "growing with size": lambda rng, size: 1 + np.abs(rng.normal(0, 0.3 * (size / size.mean()) ** 3)),
    "none near the frontier": lambda rng, size: 1 / rng.beta(12, 4, size.shape),
}
SIMULATIONS = [
    Simulation(1, 1, 25),
    Simulation(1, 1, 100),
    Simulation(2, 1, 25),
    Simulation(2, 1, 100),
    Simulation(3, 2, 25),
    Simulation(3, 2, 100),
    Simulation(5, 3, 20),
    Simulation(2, 1, 300),
    Simulation(2, 3, 50, "beta", orientation="out"),
    Simulation(3, 2, 50, "beta", rts="crs"),
    Simulation(2, 1, 50, "growing with size"),
    Simulation(2, 1, 50, "none near the frontier"),
]


def bootstrapped(table, inputs, draws, **settings):
    """The radial score, the corrected one, low and high, of shape (units, 4). NaN where there is none."""
    names = [f"c{column}" for column in range(table.shape[1])]
    columns = dict(zip(names, table.T, strict=True))
    ranking = solver.rank(columns, names[:inputs], names[inputs:], model="radial", bootstrap=draws, **settings).ranking
    in_order = sorted(ranking, key=lambda result: int(result.unit))
    return np.array([[each.score, each.corrected, each.low, each.high] for each in in_order], dtype=float)


def time_bootstrap(draws=2000):
    """The loop would take minutes for as many draws, so it scores the table once."""
    print("\n| Inputs + outputs | Units | METAL, s | A score, µs | Loop, µs |")
    for units in (30, 300):
        table, _ = Simulation(len(INPUTS), len(OUTPUTS), units).draw(0)
        seconds, _ = timed(bootstrapped, table, len(INPUTS), draws)
        loop_seconds, _ = timed(linprog_loop, table, SETTINGS["BCC"])
        times = f"{seconds:.2f} | {1e6 * seconds / draws / units:.1f} | {1e6 * loop_seconds / units:,.0f}"
        print(f"| {len(INPUTS)} + {len(OUTPUTS)} | {units} | {times} |")


def measure_coverage(draws=200):
    """Small tables vary more, so there are more of them. One with no unit behind has no intervals, and is left out."""
    print("\n| Simulation | Tables | Hold the truth | Mean width | Mean error of the score | Of the corrected one |")
    for simulation in SIMULATIONS:
        figures = []
        for seed in range(max(10, 4000 // simulation.units)):
            table, truth = simulation.draw(seed)
            found = bootstrapped(
                table, simulation.inputs, draws, rts=simulation.rts, orientation=simulation.orientation
            )
            if simulation.orientation == "out":
                truth = 1 / truth
                found = 1 / found[:, [0, 1, 3, 2]]
            score, corrected, low, high = found.T
            if not np.isnan(corrected).all():
                holds = (low <= truth) & (truth <= high)
                figures.append(np.mean([holds, high - low, score - truth, corrected - truth], axis=1))
        held, width, error, corrected_error = np.mean(figures, axis=0)
        share = f"{held:.0%} ± {100 * np.std(figures, axis=0, ddof=1)[0] / np.sqrt(len(figures)):.0f}"
        errors = f"{error:+.2f} | {corrected_error:+.2f}"
        print(f"| {astuple(simulation)} | {len(figures)} | {share} | {width:.2f} | {errors} |", flush=True)


def time_peers():
    try:
        from dealib import dea
        from Pyfrontier.frontier_model import EnvelopDEA
    except ImportError as error:
        print(f"\nNot compared with dealib and Pyfrontier: {error}")
        return

    def dealib(table, _settings):
        return dea(*np.hsplit(table, [len(INPUTS)]), rts="vrs", orientation="input").eff

    def pyfrontier(table, _settings):
        model = EnvelopDEA("VRS", "in")
        model.fit(*np.hsplit(table, [len(INPUTS)]))
        return [result.score for result in model.results]

    print("\n| BCC units | Package | ms | Times METAL's | Largest difference from METAL |")
    for units, runs in ((20, 3), (100, 1)):
        packages = [metal, linprog_loop, dealib, pyfrontier]
        results = [timed(package, random_table(units), SETTINGS["BCC"], runs=runs) for package in packages]
        for package, (seconds, scores) in zip(packages, results, strict=True):
            ratio, difference = seconds / results[0][0], np.abs(scores - results[0][1]).max()
            print(f"| {units:,} | {package.__name__} | {1e3 * seconds:,.1f} | {ratio:.1f} | {difference:.0e} |")


def main():
    parts = {
        "ranking": time_ranking,
        "advice": time_advice,
        "scale": time_scale,
        "wide": time_wide,
        "printing": time_printing,
        "bootstrap": time_bootstrap,
        "coverage": measure_coverage,
        "peers": time_peers,
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; all by default")
    arguments = parser.parse_args()
    chosen = arguments.parts or parts
    if unknown := set(chosen) - set(parts):
        parser.error(f"no such part: {', '.join(unknown)}")
    for imports_everything in (metal, linprog_loop):
        imports_everything(random_table(5), {})
    for part in chosen:
        parts[part]()


if __name__ == "__main__":
    main()
