"""Judge the advice of a knowledge base on its own datasets."""

from collections.abc import Callable, Sequence

from kb.service.knowledge_base import KnowledgeBase
from kb.types.metrics import MASE
from kb.types.profiles import Profile
from kb.types.table import TASKS, Task
from kb.validation.experiments import Experiment as Experiment
from kb.validation.experiments import run_experiment
from kb.validation.judging import Figures, require_families
from solver.errors import MetalError


def validate(
    knowledge_base: KnowledgeBase,
    experiment: Experiment,
    tasks: Sequence[Task],
    profiles: Sequence[Profile],
    on_progress: Callable[[str, float], None] = lambda doing, share: None,
) -> list[Figures]:
    """The figures of an experiment that judges the advice on the knowledge base's own datasets.

    With no `tasks`, each task that has enough datasets is judged. `on_progress` gets what is being done, and the share
    that is done.
    """
    engines = []
    refusals = []
    for task in tasks or ((MASE.task,) if experiment.panels else TASKS):
        try:
            metrics = [profile.metric_for(task) for profile in profiles]
            engine = knowledge_base.fresh_engine(metrics[0], for_panels=experiment.panels)
            if experiment.panels and not engine.knowledge.is_of_panels:
                raise MetalError(f"This knowledge base has too few {task} panels.", "Add some with metal measure")
            require_families(engine.knowledge)
            engines.append(engine)
        except MetalError as error:
            refusals.append(error)
    if refusals and (tasks or not engines):
        raise refusals[0]
    return run_experiment(engines, experiment, profiles, on_progress)
