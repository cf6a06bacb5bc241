import pytest

from coverage_coach.composition import Composition

ANALYSE = False


@pytest.fixture(scope="session")
def mosquitto():
    """The real broker, built once and then found in the cache."""
    return Composition("mosquitto").subject(source=None, build_arguments=(), analyse=ANALYSE)


@pytest.fixture
def executor(mosquitto):
    executor = Composition("mosquitto").executor(mosquitto)
    yield executor
    executor.close()
