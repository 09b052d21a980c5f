import pytest


@pytest.fixture
def builder(server):
    """Gives Olivia's connection to an empty database."""
    olivia = server.connect("olivia")
    olivia.execute("CREATE DATABASE shop; USE shop")
    return olivia
