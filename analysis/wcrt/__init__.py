"""Find, explain and fix the worst-case response time of a real-time task.

The names below are the public interface, which docs/python.md describes. Every module is private.
"""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from wcrt.api import WcrtError, check, compare, explain, read, run_study

__all__ = ["WcrtError", "check", "compare", "explain", "read", "run_study"]


def __getattr__(name: str) -> Any:
    """Polars and the rest load on first use, so that `wcrt --help` is instant."""
    if name not in __all__:
        raise AttributeError(f"module 'wcrt' has no attribute {name!r}")
    from wcrt import api

    return getattr(api, name)


def __dir__() -> list[str]:
    return __all__
