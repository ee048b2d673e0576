"""The one exception that reaches the user as a message instead of a traceback."""


class SetupError(Exception):
    """Bad input, or something missing from the machine. Never evidence about a revision."""

    def __init__(self, cause: str, *details: str, next_step: str) -> None:
        super().__init__(cause)
        self.cause = cause
        self.details = details
        self.next_step = next_step

    def __str__(self) -> str:
        lines = [line for detail in self.details for line in detail.splitlines()]
        return "\n  ".join([self.cause, *lines, f"try: {self.next_step}"])
