"""What the user of an ONNX file needs to know of it, as a table and in a sentence."""

from kb.types.conversion import Conversion, OnnxValue, ValueKind
from kb.types.criteria import in_human_units
from metal_tui.output.sheet import Field, Sheet
from solver.names import listed

_MEANINGS: dict[ValueKind, str] = {
    "level": "a level, as the table spells it",
    "number": "a number",
    "fraction": "a fraction: 0.25 for 25%",
    "duration": "seconds",
    "local_date": "seconds since 1970, by the local clock",
    "utc_date": "seconds since 1970, in UTC",
    "local_time": "seconds since midnight",
    "utc_time": "seconds since midnight in UTC",
}


def interface_sheet(conversion: Conversion) -> Sheet:
    """A row for each input and output."""

    def row(role: str, value: OnnxValue) -> dict[str, str]:
        element = "string" if value.kind == "level" else "double"
        return {"role": role, "name": value.name, "type": f"{element}[rows]", "holds": _MEANINGS[value.kind]}

    rows = [*(row("input", value) for value in conversion.inputs), row("output", conversion.prediction)]
    if classes := conversion.classes:
        shape = f"double[rows, {len(classes)}]"
        rows.append({"role": "output", "name": "probabilities", "type": shape, "holds": f"those of {listed(classes)}"})
    fields = [Field("role", "Role"), Field("name", "Name"), Field("type", "Type"), Field("holds", "Holds")]
    return Sheet("Inputs and outputs", fields, rows)


def conversion_text(conversion: Conversion, path: object) -> str:
    size = in_human_units("model_size", conversion.size)
    return (
        f"Wrote {path} ({size}). On {conversion.rows_checked:,} made-up rows it gives the model's predictions, "
        f"to within {conversion.tolerance:g}. A missing value is NaN, or an empty string."
    )
