from tests.repos import write_files
from trainbisect.commands.repro.copying import USERS_FILES, copy_files

KEY = "0123456789abcdef" * 2 + "01234567"  # made up


def test_a_file_that_may_be_a_key_by_its_name_or_its_shape_is_only_named(tmp_path):
    secret = {"token": "a", "wandb_key.txt": "b", ".pgpass": "host:1:db:me:c", "mine.txt": f"{KEY}\n"}
    harmless = {"tokenizer.json": "{}", "tokens.txt": "a b", "token.py": "x = 1", "keyboard.csv": "a,b"}
    folder = write_files(tmp_path / "from", secret | harmless)
    left_out = copy_files({each.name: each for each in folder.iterdir()}, tmp_path / "to", USERS_FILES, ())
    assert {each.name for each in left_out} == secret.keys()
    assert {each.name for each in (tmp_path / "to").iterdir()} == harmless.keys()
