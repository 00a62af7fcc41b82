"""What programs can rely on, as a set of lines. A release's lines stand in surface.txt, and are only ever added to.

To add a new release's: python -m tests.released.surface
"""

import inspect
import json
import os
import tempfile
from dataclasses import fields, is_dataclass
from pathlib import Path

import click
from click.testing import CliRunner

import kb
import solver
from metal_tui.cli import cli

PINNED = Path(__file__).with_name("surface.txt")
COUNTS = "--examples 900 --numeric 4 --symbolic 1 --classes 2"
YEARS = "shop,year,staff,sales\nNorth,2023,2,4\nSouth,2023,4,6\nNorth,2024,2,5\nSouth,2024,3,6\n"
TABLES = [
    "describe sample:iris",
    f"advise {COUNTS} --name client --limit understandability>=1",
    "advise sample:iris",
    "rate iris 0",
    "advise sample:iris --ignore sepal_length_(cm) --name heir",
    "show client",
    "neighbours heir",
    "explain client",
    "list",
    "algorithms",
    "profile list",
    "profile show balanced",
    "try iris --algorithms lda",
    "try sample:diabetes --budget 1h --profile accuracy --metric r2 --algorithms ridge,extra_trees",
    "fit iris lda -o {folder}/iris.metal",
    "describe {folder}/iris.metal",
    "predict {folder}/iris.metal sample:iris --keep target",
    "evaluate {folder}/iris.metal sample:iris --against {folder}/iris.metal",
    "convert {folder}/iris.metal -o {folder}/iris-{form}.onnx",
    "predict {released}/models-2/weights.metal {released}/tables-3/values.csv --range 0.8 --reasons 1",
    "measure sample:iris --algorithms lda",
    "show iris --measurements",
    "rank {folder}/shops.csv --inputs staff --outputs sales",
    "rank {folder}/years.csv --inputs staff --outputs sales --unit shop --period year",
    "validate --method fixed --task regression",
    "validate --forecasts --task regression",
]


def flags(command, words="metal"):
    yield words
    for place, parameter in enumerate(p for p in command.params if isinstance(p, click.Argument)):
        yield f"{words} argument {place}: {parameter.name}"
    for parameter in command.params:
        for spelling in parameter.opts if isinstance(parameter, click.Option) else ():
            yield f"{words} {spelling}"
            yield from (f"{words} {spelling} {choice}" for choice in getattr(parameter.type, "choices", ()))
    for name, inner in getattr(command, "commands", {}).items():
        yield from flags(inner, f"{words} {name}")


def key_paths(value, path):
    if isinstance(value, dict):
        for key, inner in value.items():
            yield f"{path}.{key}"
            yield from key_paths(inner, f"{path}.{key}")
    elif isinstance(value, list):
        for inner in value:
            yield from key_paths(inner, f"{path}[]")


def printed_keys(path):
    (path.parent / "shops.csv").write_text("shop,staff,sales\nNorth,2,4\nSouth,4,6\nEast,4,2\n")
    (path.parent / "years.csv").write_text(YEARS)
    for line in TABLES:
        name = " ".join(line.split()[: 2 if line.startswith("profile") else 1])
        for form in ("json", "csv"):
            places = {"folder": path.parent, "released": PINNED.parent, "form": form}
            words = ["--kb", str(path), *(word.format(**places) for word in line.split()), "--format", form]
            run = CliRunner().invoke(cli, words, catch_exceptions=False)
            assert run.exit_code == 0, run.output
            if form == "json":
                yield from key_paths(json.loads(run.stdout), f"json {name} ")
            else:
                yield from (f"csv {name} {column}" for column in run.stdout.splitlines()[0].split(","))


def python_names():
    for package in (kb, solver):
        for name in package.__all__:
            thing, label = getattr(package, name), f"{package.__name__}.{name}"
            yield label
            if is_dataclass(thing):
                by_place = [field for field in fields(thing) if not field.kw_only]
                yield from (f"{label} field {place}: {field.name}" for place, field in enumerate(by_place))
                yield from (f"{label}.{member}" for member in vars(thing) if not member.startswith("_"))
            elif inspect.isfunction(thing):
                yield from parameters(thing, label)


def parameters(function, label):
    for place, parameter in enumerate(inspect.signature(function).parameters.values()):
        position = f"{place}: " if parameter.kind == parameter.POSITIONAL_OR_KEYWORD else ""
        yield f"{label}({position}{parameter.replace(annotation=parameter.empty)})"


def model_names(path):
    model = kb.load_model(path)
    for member in ("card", "notes", "classes_", "feature_names_in_", "n_features_in_"):
        if hasattr(model, member):
            yield f"kb.Model.{member}"
    yield from (f"kb.Model.card.{field.name}" for field in fields(model.card))
    for method in (
        "fit",
        "predict",
        "predict_proba",
        "save",
        "score",
        "predict_range",
        "reasons",
        "evaluate",
        "convert",
    ):
        yield from parameters(getattr(model, method), f"kb.Model.{method}")
    for member in ("attributes", "answers", "split_values", "row_weights", "read"):
        if hasattr(kb.Reader("sample:iris"), member):
            yield f"kb.Reader.{member}"


def surface(path):
    """`path` is a knowledge base that may be changed."""
    return {*flags(cli), *printed_keys(path), *python_names(), *model_names(path.parent / "iris.metal")}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["METAL_CACHE"] = scratch
        lines = surface(Path(scratch) / "metal.db") | set(PINNED.read_text().splitlines())
    PINNED.write_text("".join(f"{line}\n" for line in sorted(lines)))
