import pytest

from trainbisect.base.errors import SetupError
from trainbisect.config.installed import WORKLOADS
from trainbisect.workloads.benchmarks import spec
from trainbisect.workloads.benchmarks.spec import load_spec

MLM = (WORKLOADS / "mlm.toml").read_text()


@pytest.fixture
def load(tmp_path, monkeypatch):
    def load(text, encoding="utf-8"):
        (tmp_path / "mlm.toml").write_text(text, encoding=encoding)
        with monkeypatch.context() as patch:
            patch.setattr(spec, "WORKLOADS", tmp_path)
            return load_spec.__wrapped__("mlm")

    return load


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("tolerance = 0.02", "tolerence = 0.02", "did you mean 'tolerance'"),
        ("devices = [", "device = [", "did you mean 'devices'"),
        ("tolerance = 0.02", 'tolerance = "some"', "tolerance"),
        ('better = "lower"', 'better = "less"', "'less'"),
        ('sizes = ["tiny", "full", "large"]', 'sizes = "tiny"', "sizes"),
        ('sizes = ["tiny", "full", "large"]', "sizes = []", "sizes"),
        ('package = "transformers"', "", "package"),
        ("[metrics.eval_loss]", "[metrics.eval_loss", "line"),
    ],
)
def test_a_mistake_names_the_file_and_its_cause(load, old, new, words):
    with pytest.raises(SetupError, match=r"mlm\.toml cannot be used") as refusal:
        load(MLM.replace(old, new, 1))
    assert words in str(refusal.value)


def test_a_version_may_be_a_number(load):
    assert load(MLM.replace(f'"{load_spec("mlm").version}"', "2")).version == 2


def test_a_key_of_the_author_s_own_is_left_alone(load):
    assert load(f'author = "someone"\n{MLM}') == load_spec("mlm")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(load, encoding):
    assert load(MLM.replace("\n", "\r\n"), encoding) == load_spec("mlm")
