"""The frontier of points in a plane, for a picture."""

from collections.abc import Iterable

Point = tuple[float, float]


def frontier_corners(points: Iterable[Point], signs: Point) -> list[Point]:
    """The points that no mix of the others outdoes, in order. A sign is 1 where more is better, and -1 where less."""
    across, up = signs
    corners: list[Point] = []
    for point in sorted({(across * x, up * y) for x, y in points}, reverse=True):
        if corners and point[1] <= corners[-1][1]:
            continue
        while len(corners) > 1 and not _bulges(corners[-2], corners[-1], point):
            corners.pop()
        corners.append(point)
    return [(across * x, up * y) for x, y in corners]


def _bulges(first: Point, middle: Point, last: Point) -> bool:
    """Whether the middle point lies beyond the line between the other two."""
    return (middle[0] - first[0]) * (last[1] - first[1]) > (middle[1] - first[1]) * (last[0] - first[0])
