"""The tuned values of the belief and the race. `tests/benchmarks/ablation.py` measures what each device is worth."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    # The belief
    # A candidate's own noise on m tested rows is about this, times the root of (1 - quality) / m.
    noise: float = 0.5
    # That rule counts as much as so many observed differences between folds.
    noise_prior_weight: float = 4
    # What a fold's rows do to all candidates alike, as a multiple of their own noise.
    shared_noise: float = 2
    # Weak candidates scatter more and would hide the differences that matter, so only so many tell the noise.
    leaders: int = 6
    # How far all candidates may be from their results on more rows.
    sample_shift: float = 0.1
    # A blend is moved up by so many times its noise: the best of many single candidates owes more to luck.
    blend_edge: float = 2
    # An algorithm with no forecast may be anywhere near the best: so many typical deviations.
    stranger_deviations: float = 3
    # A variant differs from its algorithm by about this share of that one's deviation.
    variant_deviations: float = 0.4

    # Siblings, as tuned by tests/benchmarks/halves.py
    # An algorithm truly does otherwise on a sibling by about this share of its gap's scale,
    sibling_difference: float = 0.1
    sibling_difference_in_time: float = 0.5
    # and by so much more for the square of their unlikeness, and for the logarithm of the ratio of their rows.
    difference_by_unlikeness: float = 0.7
    difference_by_rows: float = 0.3
    # This share of the forecast's variance stays whatever siblings say, which keeps a race open to a change.
    kept_doubt: float = 0.05
    # The forecast of a cost or a risk counts as so many siblings.
    cost_forecast_weight: float = 0.3

    # What to try next
    # A race begins with so many algorithms that are expected to be best, and with one of them however short its time.
    first_picks: int = 2

    # Keeping the budget
    step_seconds: float = 0.12  # to hand a job over, take its costs and store it
    closing_seconds: float = 0.7  # to blend, rank, save and print
    saved_bytes_per_second: float = 15e6
    # A fit is given up at so many times its forecast, or at this share of the budget if that is later.
    overrun: float = 4
    long_share: float = 0.25
    # Work that is nearly done may pass the budget by so much.
    grace_seconds: float = 0.8
    # Where a table is larger than the race's sample, up to this share of the budget is kept to train on the rest.
    final_share: float = 0.5

    # Rows in time order, where the future differs from every backtest, and choosing by them does worse than blending
    # A backtest tells no more than so many independent rows would.
    backtest_rows: float = 30
    # A blend's weights are pulled towards equal ones, by this share of the loss for each unit of divergence.
    blend_pull_in_time: float = 0.4
    # A blend is moved up by so many times its noise.
    blend_edge_in_time: float = 4
    # The trend does most of the work, so a race believes only this share of the forecast gaps.
    gap_share_in_time: float = 0.2
    # On later periods of a panel, a blend has this share less loss than the winner of the backtests.
    blend_gain_on_panels: float = 0.05


SETTINGS = Settings()
