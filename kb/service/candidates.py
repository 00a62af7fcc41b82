"""Turn names into algorithms that can be trained. Only a name that the user has just typed may import their code."""

from collections.abc import Sequence

from kb.advice.obstacles import obstacle_to
from kb.recipes.algorithm import Algorithm, Members
from kb.recipes.catalogue import NAMEABLE, TRAINABLE
from kb.recipes.selection import is_plugged_in, select_algorithms
from kb.service.knowledge_base import KnowledgeBase
from kb.types.advice import Advice
from kb.types.metrics import Metric
from kb.types.recipes import Recipe
from kb.types.table import Task
from kb.workers.workers import Workers
from solver.errors import MetalError, Note, Remedy


def resolve_typed_algorithms(
    knowledge_base: KnowledgeBase, typed: Sequence[str], task: Task, *, is_panel: bool = False
) -> list[Algorithm]:
    """The algorithms whose names or import paths the user has typed, or the whole catalogue if they typed none."""
    known = knowledge_base.algorithms()
    chosen = select_algorithms(typed, task, is_panel=is_panel)
    for algorithm in chosen:
        path = known[algorithm.id].import_path if algorithm.id in known else None
        if algorithm.is_own and path not in (None, algorithm.estimator.path):
            remedy = "Choose another, as in NAME=module:Class"
            raise MetalError(f"The name {algorithm.id!r} belongs to {path!r}.", remedy)
    return chosen


def resolve_stored_algorithms(names: Sequence[str], task: Task) -> tuple[list[Algorithm], list[Note]]:
    """The algorithms of these stored names that are in the catalogue or plugged in, and a note on each other name."""
    found = []
    notes: list[Note] = []
    for name in names:
        if name in NAMEABLE[task]:
            found.append(NAMEABLE[task][name])
        elif is_plugged_in(name):
            found += select_algorithms([name], task)
        else:
            remedy = Remedy("To run it, name it as NAME=module:Class", "algorithms")
            notes.append(Note(f"Skipped {name}, which is not ours.", remedy))
    return found, notes


def select_runnable(
    algorithms: Sequence[Algorithm], workers: Workers, advice: Advice, *, here_too: bool = False
) -> tuple[list[Algorithm], list[Note]]:
    """The algorithms that can keep to the goal and are installed, and a note on each of the others.

    They must be installed on the workers and, with `here_too`, in this process, which is to load the model.
    """
    obstacles = {each.id: obstacle_to(each, advice) for each in algorithms}
    able, notes = workers.runnable([each for each in algorithms if not obstacles[each.id]], here_too=here_too)
    skipped = [Note(f"Skipped {name}, which {obstacle}.") for name, obstacle in obstacles.items() if obstacle]
    return able, [*skipped, *notes]


def resolve_blend_members(blend: Recipe | None, metric: Metric) -> Members:
    """A stored blend's algorithms, each as it is trained for the metric, with their weights."""
    catalogue = TRAINABLE[metric.task]
    if blend is None or not blend.members or not set(blend.members) <= set(catalogue):
        raise MetalError("This dataset has no blend that this METAL can train.", Remedy("Race first", "budget", "2m"))
    return [(catalogue[name].adapt_to_metric(metric).as_member(), weight) for name, weight in blend.members.items()]


def no_algorithm_error(verb: str, notes: Sequence[Note]) -> MetalError:
    """The error for when every algorithm was skipped. `verb` is what was to be done, and the first note says why."""
    return MetalError(Note(notes[0] if notes else "").after(f"There is no algorithm to {verb}. "))


def all_set_aside_error() -> MetalError:
    return MetalError("The limits set every algorithm aside, so there is no first pick.", "Name an algorithm")
