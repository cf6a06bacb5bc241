"""What a campaign holds, as advice looks at it."""

from coach_plugins.advice.cover import Lines, union
from coach_plugins.advice.needs import needs
from coverage_coach import CampaignReader, Subject


class Survey:
    def __init__(self, campaign: CampaignReader, subject: Subject) -> None:
        self.campaign, self.subject = campaign, subject
        self.baseline = campaign.baseline_launch
        self.corpus = list(campaign.corpus())
        self.needs = needs(campaign, self.corpus, subject.grammar)
        self.lines = Lines(subject.program)
        #: What the user already has.
        self.starting = self.lines.of(union(e.coverage for e in self.corpus if e.starting))
