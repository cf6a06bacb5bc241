"""What to change in the user's own fuzzing set-up, and what each change is worth."""

from coach_plugins.advice.groups import recorded_groups
from coach_plugins.advice.plan import stored_groups, tuned_groups
from coach_plugins.advice.prescription import Advice, prescribe
from coach_plugins.advice.survey import Survey
from coverage_coach import CampaignReader, Subject

__all__ = ["Advice", "Survey", "advise", "prescribe", "tuned_groups"]


def advise(campaign: CampaignReader, subject: Subject) -> list[Advice]:
    """From replays that are on record, those of `coach advise` included. It starts no server."""
    survey = Survey(campaign, subject)
    return prescribe(survey, stored_groups(survey) or recorded_groups(survey))
