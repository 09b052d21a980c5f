import pytest


@pytest.fixture
def builder(server):
    """Olivia, in an empty database."""
    olivia = server.connect("olivia")
    olivia.execute("CREATE DATABASE shop; USE shop")
    return olivia
