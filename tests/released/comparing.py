"""Comparing what the code gives with what a release gave."""

import pytest


def assert_contains(found, pinned, path, tolerance=1e-9):
    """Every pinned value is found at its place. A mapping may have gained keys; `path` names the place in a failure."""
    if isinstance(pinned, dict):
        for key, inner in pinned.items():
            assert key in found, f"{path}.{key} is absent"
            assert_contains(found[key], inner, f"{path}.{key}", tolerance)
    elif isinstance(pinned, list):
        assert len(found) == len(pinned), path
        for place, inner in enumerate(pinned):
            assert_contains(found[place], inner, f"{path}[{place}]", tolerance)
    elif isinstance(pinned, float):
        assert found == pytest.approx(pinned, rel=tolerance), path
    else:
        assert found == pinned, path
