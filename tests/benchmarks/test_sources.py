import pytest
from benchmarks.workloads import sources
from benchmarks.workloads.protocol import Unavailable


def test_the_last_twentieth_of_a_file_is_kept_for_evaluation(tmp_path):
    lines = [f"line {number}" for number in range(100)]
    (tmp_path / "text").write_text("\r\n".join(lines), encoding="utf-8-sig")
    assert sources.file_text(tmp_path / "text") == (lines[:95], lines[95:])


@pytest.mark.parametrize("name", ["missing", "binary"])
def test_a_file_that_cannot_be_read_is_unavailable(tmp_path, name):
    (tmp_path / "binary").write_bytes(b"\xff\xfe\x00")
    with pytest.raises(Unavailable, match="UTF-8 text file"):
        sources.file_text(tmp_path / name)


def test_a_folder_serves_only_revisions_that_can_read_its_weights(tmp_path):
    (tmp_path / "config.json").touch()
    (tmp_path / "model.safetensors").touch()
    assert sources.model_folder(str(tmp_path), ["pytorch_model*.bin", "model*.safetensors"]) == tmp_path
    with pytest.raises(Unavailable, match="no weights that this revision can read"):
        sources.model_folder(str(tmp_path), ["pytorch_model*.bin"])


@pytest.mark.parametrize("config", ["", "[]", "{}"])
def test_a_configuration_without_a_model_type_is_unavailable(tmp_path, config):
    (tmp_path / "config.json").write_text(config)
    with pytest.raises(Unavailable, match="names no model type"):
        sources.model_type(tmp_path)
