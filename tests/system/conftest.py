import pytest


@pytest.fixture(params=["embedded", "production"])
def urls(request):
    """What `Service` needs to run in each mode."""
    if request.param == "embedded":
        return ()
    return request.getfixturevalue("postgres_url"), request.getfixturevalue("redis_url")
