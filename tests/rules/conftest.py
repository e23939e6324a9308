import pytest

from tests.support.bench import Bench, Crowd


@pytest.fixture
def bench():
    return Bench()


@pytest.fixture
def crowd():
    return Crowd()
