import os

import pytest
from support import Ortwise

os.environ["ORT_DISABLE_TELEMETRY"] = "1"


@pytest.fixture
def ortwise(tmp_path):
    """The command, run in an empty folder with its own cache and the newest CPU runtime."""
    return Ortwise(tmp_path)
