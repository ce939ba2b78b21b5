import pytest
from vendor_texts import loader


@pytest.fixture
def load(tmp_path):
    """Loads a text or bytes from a file whose name says nothing."""
    return loader(tmp_path / "input")
