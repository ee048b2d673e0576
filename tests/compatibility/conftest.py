from tests.toys import desk, toy, toy_cache

__all__ = ["desk", "toy", "toy_cache"]
