"""A model's forecast of its panel's coming periods, with totals whose ranges come from their own backtest errors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.stats import norm

from kb.delivery.future_rows import list_known_columns
from kb.delivery.predictor import Predictor
from kb.delivery.threads import one_thread
from kb.forecasting.backtesting import backtest, plan_backtests
from kb.forecasting.forecaster import LAG_BOOSTING, Forecaster
from kb.forecasting.grid import spell_time
from kb.forecasting.keys import spell_values
from kb.forecasting.panel import Panel, locate_series
from kb.forecasting.ranges import Ranges, fit_ranges
from kb.types.card import Card
from kb.types.panel_forecast import Course, PanelForecast, Total
from kb.types.reading import NO_ZONE
from kb.types.table import Table
from solver.errors import MetalError, Note, Remedy
from solver.names import find_name, listed, quoted

_MEDIAN = 0.5
_UNBOUNDED = np.array([-np.inf, np.inf])


def find_groupings(table: Table, panel: Panel, typed: Sequence[str]) -> dict[str, np.ndarray | None]:
    """For each column that is named, each series' value as text, shape (series,); or None for the time column.

    A column that varies within a series is refused.
    """
    attributes = table.with_counter().attributes
    names = dict.fromkeys([*attributes, *(column.name for column in table.columns)])
    groupings: dict[str, np.ndarray | None] = {}
    for name in (find_name(each, names, "column") for each in typed):
        if name == panel.time_column:
            groupings[name] = None
        elif name in panel.series_columns:
            groupings[name] = panel.keys[:, panel.series_columns.index(name)]
        elif name in attributes:
            groupings[name] = _find_series_values(attributes, panel, name)
        elif name == table.target:
            raise MetalError(f"{quoted(name)} is what is added up.", Remedy("Name a column to split it by", "total_by"))
        else:
            reason = next(column.reason for column in table.columns if column.name == name)
            cause = f"{quoted(name)} is left out ({reason}), so there are no totals by it."
            raise MetalError(cause, Remedy("If it holds several categories, say so", "as_symbolic", name))
    return groupings


def forecast_panel(
    predictor: Predictor, panel: Panel, rows: pd.DataFrame, coverage: float, groupings: Mapping[str, np.ndarray | None]
) -> PanelForecast:
    """The forecast for `rows`, which hold the coming periods of each live series in turn.

    `groupings` are those of `find_groupings`.
    """
    summary = predictor.panel
    if summary is None or summary.ranges is None:
        raise MetalError("The model keeps no backtest errors, which ranges need.", "Fit it again")
    live = np.flatnonzero(panel.is_live)
    flat = predictor.predict(rows)
    predictions = flat.reshape(len(live), -1)
    lows, highs = summary.bound_rows(rows, flat, coverage).T.reshape(2, *predictions.shape)
    horizon = predictions.shape[1]
    history = panel.fill_missing()[live]
    quantile = predictor.card.quantile
    centres, ranges = _forecast_means(panel, rows, horizon) if quantile else (predictions, summary.ranges)
    latest_sums = np.nansum(history[:, -horizon:], axis=1)
    adder = _Adder(ranges, live, centres, np.array([predictions, lows, highs]), latest_sums, coverage, quantile)

    keys = [dict(zip(panel.series_columns, key, strict=True)) for key in panel.keys[live].tolist()]
    series_totals = adder.add_up(np.arange(len(live)), keys)
    series = [Course(*each) for each in zip(series_totals, panel.values[live], predictions, lows, highs, strict=True)]
    grand_total = adder.add_up(np.zeros(len(live), int), [{}])[0]
    if len(live) == 1:
        overall = replace(series[0], total=grand_total)
    else:
        overall = Course(grand_total, np.nansum(history, axis=0), *adder.add_up_periods())

    stamps = panel.grid.stamp(panel.start + np.arange(panel.n_periods + panel.n_unfinished + horizon))
    zone = next(each.format.zone for each in predictor.reading.attributes if each.name == panel.time_column)
    times = _spell_times(stamps, panel, zone)
    group_totals: list[Total] = []
    for name, values in groupings.items():
        if values is None:
            cells = np.column_stack([overall.predictions, overall.lows, overall.highs]).tolist()
            by_time = zip(times[-horizon:], cells, strict=True)
            group_totals += [Total({name: time}, total, low, high, len(live)) for time, (total, low, high) in by_time]
        else:
            labels, groups = np.unique(values[live], return_inverse=True)
            group_totals += adder.add_up(groups, [{name: label} for label in labels.tolist()])
    return PanelForecast(
        time_column=panel.time_column,
        series_columns=panel.series_columns,
        period=_name_period(panel, predictor.card),
        past_times=times[: panel.n_periods],
        times=times[-horizon:],
        series=series,
        overall=overall,
        group_totals=group_totals,
        coverage=coverage,
        is_share=bool(np.isfinite(panel.ceiling)),
        card=predictor.card,
        notes=tuple(_list_notes(panel, quantile)),
    )


@dataclass(frozen=True, eq=False)
class _Adder:
    """Adds up the `centres`, shape (live series, steps), of the series at the places `live`.

    `own`, shape (3, live series, steps), has their predictions, lows and highs, which a total of one value keeps.
    `latest_sums` has each one's sum over as many past periods. With a `quantile`, a total is that quantile of the sum.
    """

    ranges: Ranges
    live: np.ndarray
    centres: np.ndarray
    own: np.ndarray
    latest_sums: np.ndarray
    coverage: float
    quantile: float | None

    def add_up(self, groups: np.ndarray, labels: Sequence[Mapping[str, str]]) -> list[Total]:
        """A total over the horizon for each label. `groups`, shape (live series,), has places in `labels`."""
        sums = np.bincount(groups, self.centres.sum(axis=1))
        places = self._place(groups)
        lows, highs = self.ranges.bound_totals(sums, places, self.coverage)
        if self.quantile and self.quantile != _MEDIAN:
            below, above = self.ranges.bound_totals(sums, places, abs(2 * self.quantile - 1))
            sums = above if self.quantile > _MEDIAN else below
        counts = np.bincount(groups) * self.centres.shape[1]
        own = [np.bincount(groups, amounts.sum(axis=1)) for amounts in self.own]
        columns = (*np.where(counts == 1, own, [sums, lows, highs]), counts, np.bincount(groups, self.latest_sums))
        return [Total(*each) for each in zip(labels, *(column.tolist() for column in columns), strict=True)]

    def add_up_periods(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The sum of all series in each period, and its low and high end, each of shape (steps,).

        One period has too few backtests for a range of its own. So the backtest errors of all periods' sums set the
        size, and the widths of the series' own ranges say which periods are less sure.
        """
        places = self._place(np.zeros(len(self.live), int))
        errors = self.ranges.errors
        of_steps = (
            replace(self.ranges, errors=errors[..., [step]], bounds=_UNBOUNDED) for step in range(len(errors.T))
        )
        seen = np.array([each.bound_totals(np.zeros(1), places, self.coverage)[1][0] for each in of_steps])
        _, own_lows, own_highs = self.own
        shape = (own_highs - own_lows).sum(axis=0)
        half_widths = shape * np.sqrt(np.mean(seen**2) / (np.mean(shape**2) or 1))
        sums = self.centres.sum(axis=0)
        margins = half_widths * norm.ppf(self.quantile or _MEDIAN) / norm.ppf((1 + self.coverage) / 2)
        floor, ceiling = self.ranges.bounds * len(self.live)
        predictions, lows, highs = np.clip([sums + margins, sums - half_widths, sums + half_widths], floor, ceiling)
        return predictions, lows, highs

    def _place(self, groups: np.ndarray) -> np.ndarray:
        """The groups of all the panel's series, shape (series,), with -1 for those that have ended."""
        places = np.full(len(self.ranges.noises), -1)
        places[self.live] = groups
        return places


def _forecast_means(panel: Panel, rows: pd.DataFrame, horizon: int) -> tuple[np.ndarray, Ranges]:
    """The expected values for the coming rows, shape (live series, steps), and their ranges.

    Those add up, and quantiles do not. So the totals of a model for a quantile rest on these.
    """
    known = list_known_columns(panel)
    forecaster = Forecaster(LAG_BOOSTING, panel.time_column, panel.series_columns, known, horizon, loss="squared")
    backtests = plan_backtests(panel, horizon)
    with one_thread:
        made = np.array([backtest(forecaster, panel, origin) for origin in backtests.origins])
        means = forecaster.fit_panel(panel).predict(rows)
    return means.reshape(-1, horizon), fit_ranges(panel, backtests, made)


def _find_series_values(attributes: pd.DataFrame, panel: Panel, name: str) -> np.ndarray:
    """Each series' one value of this column as text, shape (series,). It is empty where a series has none."""
    attributes = attributes[attributes[name].notna()]
    codes, texts = spell_values(attributes[name])
    places = locate_series(panel.keys, attributes, panel.series_columns)
    series, codes = np.unique(np.column_stack([places, codes])[places >= 0], axis=0).T
    if len(mixed := series[1:][np.diff(series) == 0]):
        whose = f"The series {quoted(', '.join(panel.keys[mixed[0]]))}" if panel.series_columns else "The one series"
        values = listed(texts[codes[series == mixed[0]]].tolist(), 3)
        cause = f"{whose} has several values of {quoted(name)} ({values}), so it belongs to no one total."
        raise MetalError(
            cause, Remedy("To forecast each apart, name that column with any other series", "series", name)
        )
    values_by_series = np.full(panel.n_series, "", texts.dtype)
    values_by_series[series] = texts[codes]
    return values_by_series


def _name_period(panel: Panel, card: Card) -> str:
    """What one period is called. A column that counts them, such as one of years, may tell by its name."""
    is_counted = panel.grid.clock == "numbers" and panel.grid.step == 1
    return card.split.unit if is_counted and card.split and card.split.unit else panel.grid.period_name


def _spell_times(stamps: np.ndarray, panel: Panel, zone: str) -> list[str]:
    """The times in ISO 8601, all in one form. Times of day that had a zone are in UTC."""
    if not panel.grid.is_finer_than_days:
        return list(map(spell_time, stamps))
    return np.datetime_as_string(stamps, "s", "naive" if zone == NO_ZONE else "UTC").tolist()


def _list_notes(panel: Panel, quantile: float | None) -> list[Note]:
    notes = []
    if len(ended := panel.keys[~panel.is_live]):
        names = listed([", ".join(key) for key in ended], 3)
        notes.append(Note(f"No forecast for {len(ended):,} series whose rows ended earlier: {names}."))
    if quantile:
        cause = (
            f"Each total is one that {100 * quantile:g}% of outcomes should stay within. It is not the sum of its "
            f"periods' quantiles, since chance evens out in a sum: it rests on {LAG_BOOSTING}'s forecast of the mean."
        )
        notes.append(Note(cause, level="fact"))
    return notes
