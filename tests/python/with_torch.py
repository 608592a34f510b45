"""Programs that need PyTorch. `make test-torch` runs these; `make test` does not."""

import pytest
from unmodified import assert_served_alike


@pytest.mark.parametrize("name", ["optimum", "optimum-bound", "sentence-transformers"])
def test_unmodified(name, tmp_path):
    assert_served_alike(name, tmp_path)
