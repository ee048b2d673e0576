from tests.end_to_end.users_scripts.conftest import find, project

__all__ = ["find", "project"]
