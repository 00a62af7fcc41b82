"""Time the DEA ranker against a `scipy.optimize.linprog` loop, and against dealib and Pyfrontier if they import.

    python tests/benchmarks/dea.py [ranking] [advice] [scale] [wide] [printing] [bootstrap] [coverage] [peers]
    python tests/benchmarks/dea.py --against FOLDER    CPU time as a ratio to that of another copy of METAL

Times are CPU seconds of this process and its children: the best of a few runs, with Pyomo's build and compile
included in each and imports not. Scores are compared with the loop's, and the largest difference is printed.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy.optimize import linprog

import solver
from solver.dea.scoring import score_tables

ROOT = Path(__file__).resolve().parents[2]
COLD_START = "import solver; solver.rank({'x': [1, 2, 3], 'y': [1, 3, 2]}, 'x', 'y')"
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


def forget_compiled_programmes():
    """The cache is found by its name, because another copy of METAL may keep it in another module."""
    for name, module in list(sys.modules.items()):
        if name.startswith("solver.") and hasattr(module, "compile_programme"):
            module.compile_programme.cache_clear()


def timed(work, *arguments, runs=1):
    times = []
    for _ in range(runs):
        forget_compiled_programmes()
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


def known_frontier(units, inputs, outputs, seed):
    """A table under a concave Cobb-Douglas frontier, and each unit's true θ: 1 over (1 + a half-normal of σ 0.3)."""
    rng = np.random.default_rng(seed)
    needed = rng.uniform(10, 20, (units, inputs))
    size = needed.prod(axis=1, keepdims=True) ** (0.8 / inputs)
    mix = np.abs(rng.standard_normal((units, outputs)))
    distances = 1 + np.abs(rng.normal(0, 0.3, (units, 1)))
    made = size * mix / np.linalg.norm(mix, axis=1, keepdims=True)
    return np.hstack([needed * distances, made]), 1 / distances[:, 0]


def bootstrapped(table, inputs, draws):
    """Units × (radial score, corrected, low, high)."""
    names = [f"c{column}" for column in range(table.shape[1])]
    columns = dict(zip(names, table.T, strict=True))
    ranking = solver.rank(columns, names[:inputs], names[inputs:], model="radial", bootstrap=draws).ranking
    return [[each.score, each.corrected, each.low, each.high] for each in sorted(ranking, key=lambda r: int(r.unit))]


def bootstrap_loop(table, inputs, scores, draws):
    """The corrected scores, with a linprog call for each unit in each draw, from the draws that METAL makes."""
    from solver.dea.bootstrap import draw_distances

    order = np.lexsort(table.T)
    is_input = np.arange(table.shape[1]) < inputs
    net = np.where(is_input, -table, table)[order]
    distances = 1 / scores[order]
    found = []
    for drawn in draw_distances(distances, draws, np.random.default_rng(0)):
        peers = net * np.where(is_input, (drawn / distances)[:, None], 1)
        steps = [envelop([1], np.maximum(-point, 0)[:, None], peers, point, True, [-np.inf]) for point in net]
        found.append(1 / (1 - np.array(steps)))
    return (1 / (2 * distances - np.mean(found, axis=0)))[np.argsort(order)]


def time_bootstrap(draws=2000):
    """The loop takes minutes for as many draws, so it is timed on a few, and the two are compared for each score."""
    cases = {
        "30 made-up units, 2 + 1": (known_frontier(30, 2, 1, 0)[0], 2, 40),
        "300 made-up units, 3 + 2": (known_frontier(300, 3, 2, 0)[0], 3, 3),
    }
    if (schools := ROOT.parent / "shared" / "dea-cases" / "ccr1981_pft.csv").exists():
        cases["70 schools, 5 + 3"] = (np.loadtxt(schools, delimiter=",", skiprows=1, usecols=range(1, 9)), 5, 20)
    print("\n| Table, inputs + outputs | METAL, s | A score, µs | Loop, µs | Times faster | Largest difference |")
    for name, (table, inputs, few_draws) in cases.items():
        seconds, found = timed(bootstrapped, table, inputs, draws)
        loop_seconds, corrected = timed(bootstrap_loop, table, inputs, found[:, 0], few_draws)
        difference = np.abs(np.array(bootstrapped(table, inputs, few_draws))[:, 1] - corrected).max()
        ours = 1e6 * seconds / draws / len(table)
        loop = 1e6 * loop_seconds / few_draws / len(table)
        print(f"| {name} | {seconds:.2f} | {ours:.1f} | {loop:,.0f} | {loop / ours:.0f} | {difference:.0e} |")


def measure_coverage(tables=40, draws=500):
    print("\n| Inputs + outputs | Units | Hold θ | Lie above it | Mean error of the score | Of the corrected one |")
    for inputs, outputs, units in ((1, 1, 25), (1, 1, 100), (2, 1, 25), (2, 1, 100), (3, 2, 100)):
        held, above, errors = [], [], []
        for seed in range(tables):
            table, truth = known_frontier(units, inputs, outputs, seed)
            score, corrected, low, high = np.array(bootstrapped(table, inputs, draws)).T
            held.append(np.mean((low <= truth) & (truth <= high)))
            above.append(np.mean(truth < low))
            errors.append([np.mean(score - truth), np.mean(corrected - truth)])
        share = f"{np.mean(held):.0%} ± {100 * np.std(held, ddof=1) / np.sqrt(tables):.0f} | {np.mean(above):.0%}"
        print(
            f"| {inputs} + {outputs} | {units} | {share} |", *(f"{error:+.3f} |" for error in np.mean(errors, axis=0))
        )


def serve_cases():
    """For --against: time the case that each line of input numbers, with whichever METAL is on the path."""
    cases = [
        (f"{name}, {units:,} units", metal, random_table(units), settings)
        for name, settings in SETTINGS.items()
        for units in (20, 100, 1000)
    ]
    untraded = solver.Ranker(BALANCED.inputs, BALANCED.outputs)
    cases.append(("50 advice tables", score_tables, BALANCED, algorithm_tables(50)))
    cases.append(("50 advice tables, no trade-offs", score_tables, untraded, algorithm_tables(50)))
    print(len(cases), flush=True)
    for line in sys.stdin:
        name, *work = cases[int(line)]
        seconds, scores = timed(*work)
        print(json.dumps([name, seconds, scores.ravel().tolist()]), flush=True)


def time_against(folder, rounds=11):
    """The two copies take turns, so that a busy machine slows both alike. Figures are medians over the rounds."""
    copies = [{"cwd": root, "env": os.environ | {"PYTHONPATH": str(root)}} for root in (ROOT, folder.resolve())]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    workers = [subprocess.Popen([sys.executable, __file__, "--serve"], **pipes, **copy) for copy in copies]

    def ask(worker, case):
        print(case, file=worker.stdin, flush=True)
        return json.loads(worker.stdout.readline())

    def cold_start(copy):
        start = cpu_seconds()
        subprocess.run([sys.executable, "-c", COLD_START], check=True, **copy)
        return "A new process: imports and one small table", cpu_seconds() - start, [0]

    def report(turns):
        names, seconds, scores = zip(*(zip(*turn, strict=True) for turn in turns), strict=True)
        ours, theirs = 1e3 * np.array(seconds).T
        ratio, difference = np.median(ours / theirs), np.abs(np.subtract(*scores[0])).max()
        print(f"| {names[0][0]} | {np.median(ours):,.0f} | {ratio:.2f} | {difference:.0e} |")

    print("| Case | This copy, ms | Ratio to the other | Largest difference |")
    for case in range(min(int(worker.stdout.readline()) for worker in workers)):
        report([[ask(worker, case) for worker in workers] for _ in range(rounds)])
    for worker in workers:
        worker.communicate()
    report([[cold_start(copy) for copy in copies] for _ in range(rounds)])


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
    parser.add_argument("--against", type=Path, metavar="FOLDER", help="the root of another copy of METAL")
    parser.add_argument("--serve", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    chosen = arguments.parts or parts
    if unknown := set(chosen) - set(parts):
        parser.error(f"no such part: {', '.join(unknown)}")
    for imports_everything in (metal, linprog_loop):
        imports_everything(random_table(5), {})
    if arguments.serve:
        serve_cases()
    elif arguments.against:
        time_against(arguments.against)
    else:
        for part in chosen:
            parts[part]()


if __name__ == "__main__":
    main()
