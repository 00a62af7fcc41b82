"""The public Python functions."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from kb.advice.model import Advice, Focusing
from kb.advice.profiles import DEFAULT_PROFILE
from kb.advisor import Advisor
from kb.base import KnowledgeBase
from kb.data.model import Task
from kb.data.options import DataRequest
from kb.subject import describe
from solver.dea.ranker import as_tuple

if TYPE_CHECKING:
    import pandas as pd


def advise(
    frame: pd.DataFrame | str | Path,
    target: str | None = None,
    *,
    name: str | None = None,
    task: Task | None = None,
    ignore: str | Iterable[str] = (),
    profile: str = DEFAULT_PROFILE,
    metric: str | None = None,
    prefer: str | Iterable[str] = (),
    trade: str | Iterable[str] = (),
    limit: str | Iterable[str] = (),
    method: str = "learned",
    k: int | None = None,
    save: bool = True,
    kb: str | Path | None = None,
) -> Advice:
    """Rank the algorithms for a data frame, a file or a sample, as `metal advise` does.

    `kb` is the knowledge base's path; by default `METAL_KB`, else the user's own. Raises `MetalError` on bad input.
    """
    focusing = Focusing(method, k)
    request = DataRequest("frame", None if target is None else str(target), task, name, as_tuple(ignore))
    subject = (
        describe(replace(request, source=str(frame))) if isinstance(frame, str | Path) else describe(request, frame)
    )
    base = KnowledgeBase(kb)
    preferences = base.profile(profile).amended(
        metric=metric, prefer=as_tuple(prefer), trade=as_tuple(trade), limits=as_tuple(limit)
    )
    advice = Advisor(base).advise(subject, preferences, focusing, save=save)
    return replace(advice, notes=subject.notes + advice.notes)


def rate(name: str, quality: float, note: str = "", *, kb: str | Path | None = None) -> None:
    """Rate a stored advice from 0 (never lean on it) to 1 (the same as unrated), as `metal rate` does."""
    KnowledgeBase(kb).rate(name, quality, note)
