"""How the loops that Numba compiles are declared."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from numba import njit
from numba.core.dispatcher import Dispatcher


def _keep_if_possible(cache: Any) -> None:
    """Numba would fail the call itself if the disk under its cache is full."""
    save = cache.save_overload

    def try_to_save(*compiled: Any) -> None:
        try:
            save(*compiled)
        except OSError:
            with suppress(OSError):
                cache.flush()  # The index is written first, and may now name an older version's code.

    cache.save_overload = try_to_save


def kernel(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Compile a function on first use, with these options of Numba's. It lets other threads run."""

    def declare(function: Callable[..., Any]) -> Any:
        try:
            compiled = njit(cache=True, nogil=True, **options)(function)
        except RuntimeError:  # Nowhere to keep the code, as in a read-only container.
            return njit(nogil=True, **options)(function)
        if isinstance(compiled, Dispatcher):  # It is none while Numba is switched off for debugging.
            _keep_if_possible(compiled._cache)  # type: ignore[attr-defined]
        return compiled

    return declare


@njit(inline="always")
def unmasked(value: float) -> float:
    """A value that is not negative, for a vector loop that may store it back where it was.

    The compiler would leave such lanes out with a masked store, which halves the loop's speed on AMD's Zen 3.
    """
    return abs(value)
