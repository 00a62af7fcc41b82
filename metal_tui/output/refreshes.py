"""A refresh as a table and as sentences."""

from dataclasses import asdict
from typing import Any

from kb.types.criteria import in_human_units
from kb.types.fairness import describe_disparity
from kb.types.metrics import METRICS
from kb.types.refresh import Refresh
from metal_tui.output.models import algorithm_text
from metal_tui.output.sheet import Field, Sheet
from metal_tui.output.wording import estimate_text


def refresh_document(refresh: Refresh) -> dict[str, Any]:
    return asdict(refresh) | {"notes": refresh.notes}


def refresh_facts(refresh: Refresh) -> dict[str, str]:
    """The figures that people are told, by heading."""
    card = refresh.card
    facts = {}
    if refresh.live is not None and refresh.challenger is not None and refresh.difference is not None:

        def signed(value: float) -> str:
            return ("-" if value < 0 else "+") + in_human_units(refresh.metric, abs(value))

        likely = f" (likely {' to '.join(map(signed, refresh.range))})" if refresh.range else ""
        facts["Old model"] = estimate_text(METRICS[refresh.metric], refresh.live, None)
        facts["New model"] = estimate_text(METRICS[refresh.metric], refresh.challenger, None)
        facts["Difference"] = signed(refresh.difference) + likely
    facts["In use"] = f"{algorithm_text(card)}, trained on {card.rows:,} rows on {card.trained_at[:10]}"
    if card.expected is not None:
        facts["Expect"] = f"{estimate_text(METRICS[card.metric], card.expected, card.expected_range)} on new rows"
    if card.fairness:
        facts["Disparity"] = describe_disparity(card.fairness)
    return facts


def refresh_sheet(refresh: Refresh, format: str) -> Sheet:
    title = f"Refresh of {refresh.card.dataset}"
    if format in ("table", "markdown"):
        result = "The model is replaced." if refresh.replaced else "The model is kept as it was."
        lines = [{"fact": fact, "value": text} for fact, text in ({"Result": result} | refresh_facts(refresh)).items()]
        return Sheet(title, [Field("fact", "Fact"), Field("value", "Value")], lines)
    low, high = refresh.range or (None, None)
    figures = {key: getattr(refresh, key) for key in ("replaced", "metric", "rows", "live", "challenger", "difference")}
    figures |= {"low": low, "high": high, "verdict": refresh.verdict, "reason": refresh.notes[0].cause}
    return Sheet(title, [Field(key) for key in figures], [figures])
