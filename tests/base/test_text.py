import pytest

from trainbisect.base.text import read_text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_text_reads_the_same_however_it_was_saved(tmp_path, encoding):
    (tmp_path / "file").write_bytes("torch==2.1  # café".encode(encoding))
    assert read_text(tmp_path / "file") == "torch==2.1  # café"
