"""How the loops that Numba compiles are declared."""

from collections.abc import Callable
from typing import Any

from numba import njit


def kernel(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Compile a function on first use, with these options of Numba's. It lets other threads run."""

    def declare(function: Callable[..., Any]) -> Any:
        try:
            return njit(cache=True, nogil=True, **options)(function)
        except RuntimeError:  # Nowhere to keep the code, as in a read-only container.
            return njit(nogil=True, **options)(function)

    return declare
