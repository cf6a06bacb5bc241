"""What to change in the user's own fuzzing set-up, and what each change is worth."""

from coach_plugins.advice.cover import Lines
from coach_plugins.advice.groups import recorded_groups
from coach_plugins.advice.needs import needs
from coach_plugins.advice.prescription import Advice, prescribe
from coverage_coach import CampaignReader, Subject

__all__ = ["Advice", "advise"]


def advise(campaign: CampaignReader, subject: Subject) -> list[Advice]:
    """From replays that are on record: it starts no server."""
    corpus, lines = list(campaign.corpus()), Lines(subject.program)
    needed = needs(campaign, corpus)
    groups = recorded_groups(campaign.baseline_launch, corpus, needed, lines)
    return prescribe(subject.target, corpus, needed, groups, lines)
