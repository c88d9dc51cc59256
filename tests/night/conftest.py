import pytest

from tests.night.network import Network


@pytest.fixture
def network(tmp_path):
    made = Network(tmp_path)
    yield made
    made.finish()
