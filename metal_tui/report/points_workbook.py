"""An additive model as a workbook, with the steps by which a validator works out any of its predictions."""

from collections.abc import Iterator, Sequence

from kb.types.points import Band, Link, PointsTables
from metal_tui.output.workbook import Tab
from solver.names import quoted

_WHEN = {
    "is": "is",
    "other": "is anything else",
    "empty": "is empty",
    "under": "is under",
    "from": "is from",
    "formula": "by formula",
}
_DECIMALS = 12  # what lies beyond them is rounding, and would show as 1E-17 where the points are 0


def points_tabs(tables: PointsTables, title: str) -> list[Tab]:
    """The workbook's sheets. `title` names the model and its data."""
    steps = [[f"{number}. {step}"] for number, step in enumerate(_list_steps(tables), 1)]
    check = (
        f"On {tables.checked_rows:,} training rows, the sums by these steps differ from the model's own by at most "
        f"{tables.largest_error:.2g}. The sheet Example works through a made-up row."
    )
    pairs = [_pairs_tab(tables)] if tables.pairs else []
    classes = [_classes_tab(tables.link)] if tables.link.classes else []
    return [_make_tab("Steps", [title], [*steps, [check]]), _points_tab(tables), *pairs, *classes, _example_tab(tables)]


def _list_steps(tables: PointsTables) -> Iterator[str]:
    kinds = {line.band.when for line in tables.lines}
    each_sum = ", in each class's own column" if len(tables.outputs) > 1 else ""
    yield f"In the sheet Points, begin with the points of the first line{each_sum}."
    yield (
        "For each column there, add the points of the one line that fits the row. Of the lines 'is from', that is the "
        "last whose value the row reaches. A column that is not listed adds nothing."
    )
    if any(line.slopes and line.band.when == "from" for line in tables.lines):
        yield "If that line has a slope, add slope × (the row's value - the line's value). Dates count in days."
    if "formula" in kinds:
        yield (
            "For a line 'by formula', take z = (the row's value - the line's value) / scale, and also add "
            f"slope × z / SQRT(1 + (z / {tables.soft_limit:g})^2). Dates count in days."
        )
    if tables.pairs:
        yield "For each pair of columns in the sheet Pairs, add the points of the one line that fits the row in both."
    yield from _describe_classes(tables.link) if tables.link.classes else _describe_number(tables)


def _describe_number(tables: PointsTables) -> Iterator[str]:
    link = tables.link
    amount = "EXP(the sum)" if link.multiplies else "the sum"
    amount += "" if link.least is None else f", or {link.least:g} if that is more"
    if link.exposure:
        yield f"Take {amount}. Times the row's {quoted(link.exposure)}, that is the predicted {quoted(tables.target)}."
    else:
        yield f"The predicted {quoted(tables.target)} is {amount}."
    if tables.unit:
        yield f"That is in {tables.unit}."


def _describe_classes(link: Link) -> Iterator[str]:
    total = f"sum / {link.damping[1]!r}" if link.damping else "sum"
    if len(link.classes) == 2:
        first, second = map(quoted, link.classes)
        yield f"For {first}, take p = 1 / (1 + EXP(-{total})). For {second}, p is 1 less that."
    else:
        yield f"For each class, take EXP({total}). Its p is its share of the total of these."
    if link.damping:
        yield f"For each class, take (p + {link.damping[0]:f})^{link.damping[1]!r}. Its p is now its share of these."
    if link.floor:
        yield f"Each class's probability is {1 - link.floor:.12f} × p + {link.floor / len(link.classes):.12f}."
    else:
        yield "That is each class's probability."
    yield "The prediction is the class whose probability, times its weight in the sheet Classes, is greatest."


def _points_tab(tables: PointsTables) -> Tab:
    has_slopes = any(line.slopes for line in tables.lines)
    has_scales = any(line.scale for line in tables.lines)
    header = ["Column", "When it", "Value", "Share of the rows", *_name_outputs("Points", tables)]
    header += [*(_name_outputs("Slope", tables) if has_slopes else ()), *(["Scale"] if has_scales else ())]
    rows: list[list[object]] = [["(start)", None, None, None, *_round(tables.start)]]
    for line in tables.lines:
        slopes: Sequence[float | None] = line.slopes or [None] * len(tables.outputs)
        rows.append(
            [line.input, *_describe_band(line.band), round(line.share, 4), *_round(line.points), *slopes, line.scale]
        )
    return _make_tab("Points", header, rows)


def _pairs_tab(tables: PointsTables) -> Tab:
    header = [
        "First column",
        "When it",
        "Value",
        "Second column",
        "And it",
        "Its value",
        *_name_outputs("Points", tables),
    ]
    rows = [
        [
            line.first,
            *_describe_band(line.first_band),
            line.second,
            *_describe_band(line.second_band),
            *_round(line.points),
        ]
        for line in tables.pairs
    ]
    return _make_tab("Pairs", header, rows)


def _classes_tab(link: Link) -> Tab:
    return _make_tab("Classes", ["Class", "Weight"], list(zip(link.classes, link.class_weights, strict=True)))


def _example_tab(tables: PointsTables) -> Tab:
    example = tables.example
    link = tables.link
    rows: list[Sequence[object]] = [["(start)", None, *_round(tables.start)]]
    rows += [[name, value, *_round(points)] for name, value, points in example.lines]
    rows.append(["The sum", None, *_round(example.sums)])
    if link.classes:
        rows.append(["The model's own probability", None, *example.predictions[: len(tables.outputs)]])
    else:
        unit = f", for a {quoted(link.exposure)} of 1" if link.exposure else ""
        rows.append([f"The model's own prediction{unit}", None, *example.predictions])
    return _make_tab("Example", ["Column", "Value", *_name_outputs("Points", tables)], rows)


def _make_tab(title: str, header: Sequence[str], rows: Sequence[Sequence[object]]) -> Tab:
    """The sheet, with each row cut or filled to the header's length."""
    return Tab(title, header, [[*row, *[None] * len(header)][: len(header)] for row in rows], len(rows))


def _name_outputs(what: str, tables: PointsTables) -> list[str]:
    return [f"{what} for {name}" for name in tables.outputs]


def _describe_band(band: Band) -> tuple[str, str | float | None]:
    return _WHEN[band.when], band.value


def _round(points: Sequence[float]) -> list[float]:
    return [round(each, _DECIMALS) + 0.0 for each in points]
