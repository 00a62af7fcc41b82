"""A standalone script that trains one algorithm, printed from the same recipe that is measured."""

from typing import Any

from kb.advisor import Advisor
from kb.data.script import reading_code
from kb.measuring.bench import rows_of
from kb.measuring.catalogue import CATALOGUE, Call
from kb.measuring.pipelines import pipeline_recipe
from kb.measuring.selection import own_algorithm
from kb.subject import read_again, stored_request
from solver.errors import MetalError
from solver.names import find_name

_LINE = 100

_ENCODE_CLASSES = "classes, y = np.unique(y, return_inverse=True)  # classes[model.predict(X)] gives the labels back\n"
_TRAINING = """
X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.2, random_state=0)
{fit}
print(f"{measure} on a held-out fifth: {{score:.4f}}")

model = make_model().fit(X, y)  # on all rows, ready for use
"""
_FIT = {
    "classification": """seen, codes = np.unique(y_train, return_inverse=True)  # a rare class may be absent
score = np.mean(seen[make_model().fit(X_train, codes).predict(X_test).ravel().astype(int)] == y_test)""",
    "regression": "score = r2_score(y_test, make_model().fit(X_train, y_train).predict(X_test))",
}


def training_script(advisor: Advisor, name: str, algorithm: str | None = None) -> str:
    """For the first pick, unless another algorithm is named."""
    record, advice = advisor.base.record(name), advisor.show(name)
    known, ours = advisor.base.algorithms(), CATALOGUE[record.task]
    if algorithm is None and not advice.ranking:
        raise MetalError("The limits set every algorithm aside, so there is no first pick. Name an algorithm.")
    choices = dict.fromkeys([*(entry.algorithm for entry in advice.entries), *ours])
    algorithm = find_name(algorithm, choices, "algorithm") if algorithm else advice.ranking[0].algorithm
    if algorithm not in ours and not known[algorithm].import_path:
        raise MetalError(f"{algorithm!r} is known from imported results alone, so METAL has no code for it.")
    chosen = ours.get(algorithm) or own_algorithm(algorithm, known[algorithm].import_path or "")

    dataset = rows_of(read_again(record))
    imports = {"sklearn.model_selection.train_test_split"}
    model = _source(pipeline_recipe(chosen, dataset.layout, dataset.task), imports, indent=4)
    classifies = record.task == "classification"
    if not classifies:
        imports.add("sklearn.metrics.r2_score")
    return "".join(
        [
            f"# Trains {algorithm!r} on {record.name!r}, with the preprocessing that METAL measures.\n\n",
            *("from {} import {}\n".format(*path.rsplit(".", 1)) for path in sorted(imports)),
            reading_code(stored_request(record), dataset).rstrip(),
            f"\n\n\ndef make_model():\n    return {model}\n\n\n",
            _ENCODE_CLASSES if classifies else "",
            _TRAINING.format(fit=_FIT[record.task], measure="Accuracy" if classifies else "R2").lstrip("\n"),
        ]
    )


def _source(recipe: Any, imports: set[str], indent: int) -> str:
    if isinstance(recipe, Call):
        imports.add(recipe.path)
        opening, closing = recipe.path.rpartition(".")[2] + "(", ")"
        parts = [_source(value, imports, indent + 4) for value in recipe.args]
        parts += [f"{key}={_source(value, imports, indent + 4)}" for key, value in recipe.kwargs.items()]
    elif isinstance(recipe, list) or (isinstance(recipe, tuple) and len(recipe) > 1):
        opening, closing = ("[", "]") if isinstance(recipe, list) else ("(", ")")
        parts = [_source(value, imports, indent + 4) for value in recipe]
    else:
        return f"slice({recipe.start}, {recipe.stop})" if isinstance(recipe, slice) else repr(recipe)
    one_line = opening + ", ".join(parts) + closing
    if indent + len(one_line) <= _LINE and "\n" not in one_line:
        return one_line
    return opening + "".join(f"\n{' ' * (indent + 4)}{part}," for part in parts) + f"\n{' ' * indent}{closing}"
