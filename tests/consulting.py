"""Short ways to a consultation's advice."""

from dataclasses import replace

from kb.service import Consultation
from kb.service.advising import Neighbourhood
from kb.types.datasets import Dataset
from kb.types.profiles import AS_STORED


def advice_on(base, dataset, profile=AS_STORED, focusing=None, *, save=True):
    consultation = Consultation.open(base, dataset, profile, vars(focusing) if focusing else None, afresh=True)
    return (consultation.save() if save else consultation).advice


def consultation_on(base, advice):
    """A consultation that shows this advice, which need not be stored."""
    neighbourhood = replace(Neighbourhood.from_advice(advice), stored_advice=None if advice.canonical else advice)
    return Consultation(base, Dataset(base.record(advice.dataset)), neighbourhood)


def reranked(base, advice, profile):
    return consultation_on(base, advice).with_preferences(profile).advice


def stored_advice(base, name, profile=AS_STORED):
    return Consultation.resume(base, name, profile).advice
