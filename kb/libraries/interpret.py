"""InterpretML, for the explainable boosting machine."""

from kb.libraries.library import USUAL_LOSSES, Library, for_both_tasks

LOSSES = {
    **USUAL_LOSSES,
    "poisson": {"objective": "poisson_deviance"},
    "tweedie": {"objective": "tweedie_deviance:variance_power=1.5"},
}
LIBRARY = Library(
    package="interpret",
    distributions=("interpret-core",),
    trusted_types=frozenset(for_both_tasks("interpret.glassbox._ebm._ebm.ExplainableBoosting")),
    converters=dict.fromkeys(for_both_tasks("ExplainableBoosting"), "kb.conversion.additive:ebm_predictions"),
)
