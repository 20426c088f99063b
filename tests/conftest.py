import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of real recordings, which are not ours to redistribute."""
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("RADAR_TEST_DATA", default))
    if not folder.is_dir():
        pytest.skip("no real recordings here: set RADAR_TEST_DATA to their folder")
    return folder
