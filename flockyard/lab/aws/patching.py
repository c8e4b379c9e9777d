"""How the lab changes moto: by wrapping single methods."""

from collections.abc import Callable
from typing import Any, TypeVar

Wrapper = TypeVar("Wrapper", bound=Callable[..., Any])


def wraps(owner: type) -> Callable[[Wrapper], Wrapper]:
    """Put the function in place of `owner`'s method of its name, which becomes its first argument.

    If a release of moto renames the method, the import fails rather than the lab turning kind.
    """

    def replace(wrapper: Wrapper) -> Wrapper:
        original = getattr(owner, wrapper.__name__)
        setattr(owner, wrapper.__name__, lambda *args, **named: wrapper(original, *args, **named))
        return wrapper

    return replace
