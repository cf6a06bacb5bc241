import pytest

from coach_plugins.importers import coach_import
from coverage_coach import Input, Skipped


class Imported:
    """What one --corpus path gives, by names relative to the folder that it lies in."""

    def __init__(self, path, subject):
        found = coach_import(path, subject)

        def short(each):
            return each.name.removeprefix(f"{path.parent}/")

        self.inputs = {short(each): each.content for each in found if isinstance(each, Input)}
        self.skipped = {short(each): each.reason for each in found if isinstance(each, Skipped)}


@pytest.fixture
def imported(mosquitto):
    return lambda path: Imported(path, mosquitto)
