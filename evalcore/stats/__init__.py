"""Pure numbers: arrays in, estimates out."""

from typing import TYPE_CHECKING, Any

from evalcore.stats.estimate import Estimate

if TYPE_CHECKING:
    from evalcore.stats.bootstrap.paired import paired_bootstrap

__all__ = ["Estimate", "paired_bootstrap"]


def __getattr__(name: str) -> Any:
    # The gate imports this package and must not pay for SciPy.
    if name == "paired_bootstrap":
        from evalcore.stats.bootstrap.paired import paired_bootstrap

        return paired_bootstrap
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
