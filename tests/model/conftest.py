import pytest


@pytest.fixture(params=["robust", "textbook"])
def mode(request):
    return request.param
