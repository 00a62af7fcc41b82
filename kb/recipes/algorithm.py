"""An algorithm as plain data, so that a worker can build it and `metal script` can print it."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from kb import steps
from kb.environment import library_version
from kb.libraries import chronos, library_of
from kb.libraries.library import USUAL_LOSSES, LossSettings, Settings
from kb.recipes.calls import Call
from kb.types.losses import SQUARED, Loss
from kb.types.metrics import Metric
from kb.types.pretrained import PRETRAINED_MODELS
from kb.types.recipes import BLEND, REWEIGHTED, Recipe
from kb.types.request import Goal
from kb.types.runs import AlgorithmRecord

# How numbers and categories reach the estimator:
#   raw, filled     in their order, with missing values left in or filled; one column for each level
#   codes           as raw, but each category as one column of codes, which come first
#   scaled, robust  standardised; robust also flags missing values and clips far values softly
#   splines         as cubic splines on their ranks
#   bands           as steps at round edges
#   ngrams          as robust, and each text as a sparse matrix of all its n-grams
Encoding = Literal["raw", "filled", "codes", "scaled", "robust", "splines", "bands", "ngrams"]

EARLY_STOPPED = "kb.steps.boosting.EarlyStopped"
FOLD_MEAN = "kb.steps.fold_models.FoldMean"
FORECASTER = "kb.forecasting.forecaster.Forecaster"
GENERATED = "generated"
_RECENT_DECAY = 4
_EFFORT_OF_GENERATING = 2.5


@dataclass(frozen=True)
class Algorithm:
    """All that METAL knows of one. Understandability (0 opaque, 1 readable with effort, 2 readable) is model-labelled.

    Raise `version` with any change to what is trained, so that runs of the old recipe are told apart.
    """

    id: str
    title: str
    understandability: int | None
    encoding: Encoding
    estimator: Call
    wrapper: Call | None = None  # which gets the estimator as its first argument
    fold_models: int = 0  # the most that its model is the mean of; with 0 it is trained once, on all rows
    generates: bool = False  # it also gets features that are made of several columns
    is_blended: bool = False  # as a member of a blend, it has a model for every fold
    losses: LossSettings = field(default_factory=lambda: USUAL_LOSSES)  # the settings that train it for each
    variants: Mapping[str, Settings] = field(default_factory=dict)  # other settings, which a race tries for its blend
    reads_as: Literal["rules", "scorecard"] | None = None  # how a report prints the model itself
    for_panels: bool = False  # it is ranked for panels, and for nothing else
    in_time: bool = False  # it is raced only on rows in time order
    has_trend: bool = True  # in time order, it learns what a trend leaves
    landmark: str | None = None  # the tiny model that is like it
    holds_rows: bool = False  # its model keeps training rows, so it is delivered only on request
    takes_weights: bool = True
    direction_setting: str = ""  # the estimator's, by which it keeps features monotone
    monotone_form: Mapping[str, Any] = field(default_factory=dict)  # other fields, where its estimator has no such
    version: int = 2
    own_source: str | None = None  # for a user's own: a digest of its module, or empty if that was not read
    loss: Loss | None = None  # that it has been adapted to, unless that is a usual one
    parent: str | None = None  # the algorithm of which it is a variant
    effort: float = 1.0  # a variant's rounds over its algorithm's, which its first time and size are forecast by
    reweighs: bool = False  # it weighs its rows so that it errs more alike in protected groups

    @property
    def is_ranked(self) -> bool:
        """Whether it has its own place in a ranking. Of the variants, only a reweighted one has."""
        return self.parent is None or self.reweighs

    @property
    def is_own(self) -> bool:
        return self.own_source is not None

    @property
    def is_portable(self) -> bool:
        """Whether its models convert to ONNX, unless they learn from words."""
        path = self.estimator.path
        return self.is_forecaster or (not self.is_own and library_of(path).converts(path.rpartition(".")[2]))

    @property
    def is_booster(self) -> bool:
        """Whether it grows trees until held-out rows stop it."""
        return self.wrapper is not None and self.wrapper.path == EARLY_STOPPED

    @property
    def is_forecaster(self) -> bool:
        """Whether it learns from each series' past values, and not from features of single rows."""
        return self.estimator.path == FORECASTER

    @property
    def is_pretrained(self) -> bool:
        """Whether its training needs weights that the user has fetched. Its model needs neither them nor `package`."""
        return self.is_forecaster and self.id in PRETRAINED_MODELS

    @property
    def needs_log_link(self) -> bool:
        """Whether it is for counts and claims alone."""
        return SQUARED.name not in self.losses

    @property
    def package(self) -> str:
        if self.is_pretrained:
            return chronos.PACKAGE
        path = self.estimator.path
        return path.partition(".")[0] if self.is_own else library_of(path).package

    @property
    def recipe(self) -> Recipe:
        libraries = [library_version(package) for package in ("sklearn", self.package)]
        code = _digest(
            self.encoding, self.estimator, self.wrapper, self.has_trend, self.own_source, steps.VERSION, libraries
        )
        version = self.estimator.path if self.is_own else str(self.version)
        return Recipe(version, self.loss.name if self.loss else "", code)

    @property
    def record(self) -> AlgorithmRecord:
        import_path = self.estimator.path if self.is_own else None
        return AlgorithmRecord(self.id, self.title, self.understandability, import_path)

    def adapt_to_metric(self, metric: Metric) -> "Algorithm":
        """The algorithm as it is trained for the metric's loss, or for that one's substitute."""
        loss = metric.loss
        if self._supported_loss(loss) in ("", *USUAL_LOSSES):
            return self
        if self.is_own:
            return replace(self, loss=loss)
        given = self.losses[loss.name]
        settings = given(loss) if callable(given) else given
        return replace(self, estimator=self.estimator.with_settings(**settings), loss=loss)

    def obstacle(self, metric: Metric, goal: Goal) -> str:
        """Why it cannot meet the goal, as a phrase to follow its name; empty if it can."""
        loss = self._supported_loss(metric.loss)
        if self.for_panels and not goal.is_panel:
            return "is for series that have a value in each period"
        if not loss and self.needs_log_link:
            return "is for the metrics poisson and tweedie"
        if not loss:
            return f"cannot be trained for {metric.title}"
        if self.reweighs and not goal.protected:
            return "needs a protected column"
        if goal.amount_columns and not self.takes_weights:
            return "cannot weigh its rows"
        if goal.monotone_columns and not self.direction_setting:
            return "cannot keep a column monotone"
        if goal.monotone_columns and loss == metric.loss.name and not metric.loss.balances:  # it resets its leaves
            return f"cannot keep a column monotone under {metric.title}"
        return ""

    def with_variants(self) -> list["Algorithm"]:
        """The algorithm and then its variants, which are named after it, as in lightgbm/few_leaves."""
        found = [self]
        for name, settings in self.variants.items():
            estimator = self.estimator.with_settings(**settings)
            variant = replace(self, id=f"{self.id}/{name}", estimator=estimator, variants={})
            if "learning_rate" in settings:
                variant = replace(
                    variant, effort=max(self.estimator.kwargs["learning_rate"] / settings["learning_rate"], 1)
                )
            if "linear_tree" in settings:  # LightGBM refuses absolute errors with it, and its leaves heed no direction
                variant = replace(variant, losses=USUAL_LOSSES, direction_setting="")
            if name == GENERATED:  # a ratio heeds no direction
                variant = replace(variant, generates=True, direction_setting="", effort=_EFFORT_OF_GENERATING)
            found.append(replace(variant, parent=self.id))
        if self.wrapper and self.is_booster and not self.for_panels:
            ordered = replace(self, variants={}, parent=self.id, in_time=True)
            recent = replace(ordered, wrapper=self.wrapper.with_settings(decay=_RECENT_DECAY))
            found.append(replace(recent, id=f"{self.id}/recent"))
            if "Regressor" in self.estimator.path:
                found.append(replace(ordered, id=f"{self.id}/no_trend", has_trend=False))
        return found

    def as_member(self) -> "Algorithm":
        """The algorithm as a blend holds it. Its trials, and so its recipe, are the same."""
        return replace(self, is_blended=True)

    def reweighted(self) -> "Algorithm":
        """Its variant for a goal with protected columns, as in lightgbm/reweighted."""
        title = f"{self.title.partition(',')[0]} (reweighted)"
        return replace(self, id=self.id + REWEIGHTED, title=title, variants={}, parent=self.id, reweighs=True)

    def _supported_loss(self, loss: Loss) -> str:
        """The name of the loss if it can train for that, else of the substitute, or else empty.

        A user's own algorithm is assumed to manage.
        """
        if self.is_own:
            return loss.substitute or loss.name
        return next((name for name in (loss.name, loss.substitute) if name in self.losses), "")


Members = Sequence[tuple[Algorithm, float]]  # of a model, with their weights: one algorithm, or those of a blend

BLEND_RECORD = AlgorithmRecord(BLEND, "Blend", 0)


def blend_recipe(members: Members) -> Recipe:
    loss = max(member.recipe.loss for member, _ in members)
    code = _digest(*(member.recipe for member, _ in members))
    return Recipe("", loss, code, {member.id: weight for member, weight in members})


def _digest(*parts: object) -> str:
    return hashlib.blake2b(repr(parts).encode(), digest_size=8).hexdigest()
