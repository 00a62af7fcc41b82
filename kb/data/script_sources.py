"""For each format, the lines of a generated script that leave the rows of data in a frame called `table`."""

import inspect
from dataclasses import dataclass

from kb.data.formats.samples import SAMPLES
from kb.data.recipe import Origin


@dataclass(frozen=True)
class SourceCode:
    statements: str
    imports: tuple[str, ...] = ()  # from the standard library
    libraries: tuple[str, ...] = ()
    functions: tuple[str, ...] = ()


def source_code(origin: Origin) -> SourceCode:
    writers = {"delimited": _delimited, "workbook": _workbook, "parquet": _parquet, "arff": _arff, "sample": _sample}
    return writers[origin.format](origin)


def _opened(origin: Origin, more: str = "") -> tuple[str, tuple[str, ...]]:
    opener, imports = ("gzip.open", ("import gzip",)) if origin.gzipped else ("open", ())
    return f'with {opener}({origin.location!r}, "rt", encoding={origin.encoding!r}{more}) as file:\n', imports


def _body_rows(origin: Origin) -> str:
    lines = f'rows = [row for row in rows[{origin.rows_above}:] if "".join(row).strip(PADDING)]\n'
    if origin.rows_below:
        lines += f"rows = rows[:-{origin.rows_below}]  # without totals and footnotes\n"
    if not origin.regular:
        lines += 'width = max(map(len, rows))\nrows = [row + [""] * (width - len(row)) for row in rows]\n'
    return lines + "table = pd.DataFrame(rows, dtype=object)"


def _delimited(origin: Origin) -> SourceCode:
    # Unlike pandas.read_csv, the csv module splits uneven rows and titles exactly as the loader does.
    opened, imports = _opened(origin, ', newline=""')
    lines = "(line.strip() for line in file)" if origin.separator == " " else "file"
    statements = (
        f"csv.field_size_limit(2**31 - 1)\n{opened}"
        f"    rows = list(csv.reader({lines}, delimiter={origin.separator!r}, skipinitialspace={not origin.regular}))\n"
    )
    return SourceCode(statements + _body_rows(origin), ("import csv", *imports))


def _workbook(origin: Origin) -> SourceCode:
    cell_text = (
        "def cell_text(cell):\n"
        f'    return repr(cell).removesuffix(".0").replace(".", {origin.decimal!r}) if isinstance(cell, float) '
        "else str(cell)"
    )
    statements = (
        f'with open({origin.location!r}, "rb") as file:\n'
        f"    sheet = CalamineWorkbook.from_filelike(file).get_sheet_by_name({origin.sheet!r})\n"
        "rows = [list(map(cell_text, row)) for row in sheet.to_python(skip_empty_area=False)]\n"
    )
    library = "from python_calamine import CalamineWorkbook"
    return SourceCode(statements + _body_rows(origin), libraries=(library,), functions=(cell_text,))


def _parquet(origin: Origin) -> SourceCode:
    statements = (
        f"table = pq.ParquetFile({origin.location!r}).read().to_pandas(ignore_metadata=True)\n"
        "table.columns = range(table.shape[1])"
    )
    return SourceCode(statements, libraries=("import pyarrow.parquet as pq",))


def _arff(origin: Origin) -> SourceCode:
    from kb.data.formats.arff import arff_for_library

    opened, imports = _opened(origin)
    statements = f'{opened}    table = pd.DataFrame(arff.loads(arff_for_library(file.read()))["data"])'
    return SourceCode(statements, ("import re", *imports), ("import arff",), (inspect.getsource(arff_for_library),))


def _sample(origin: Origin) -> SourceCode:
    sample = SAMPLES[origin.location]
    target = "sample.target_names[sample.target]" if sample.task == "classification" else "sample.target"
    statements = f"sample = {sample.loader}()\ntable = pd.DataFrame(sample.data)\ntable[table.shape[1]] = {target}"
    return SourceCode(statements, libraries=(f"from sklearn.datasets import {sample.loader}",))
