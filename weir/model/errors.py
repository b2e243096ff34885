"""The errors that end a run, and the exit code of each."""

import difflib
from collections.abc import Iterable


class WeirError(Exception):
    exit_code = 3


class BadInput(WeirError):
    """A scenario, a configuration or an option is wrong. The message names the place and the cause."""

    exit_code = 2


class TestbedError(WeirError):
    """A host, a link or a process failed."""

    __test__ = False  # pytest would collect the class for its name


def suggestion(name: object, valid: Iterable[object], list_all: bool = True) -> str:
    """The end of a message about an unknown name: the nearest valid one, or else all of them."""
    choices = {str(choice).lower(): str(choice) for choice in valid}
    if nearest := difflib.get_close_matches(str(name).lower(), choices, n=1):
        return f"; did you mean {choices[nearest[0]]!r}?"
    return f"; choose from {', '.join(choices.values())}" if choices and list_all else ""
