"""What the `complete` command does with one object, in whichever thread or process."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pcdreamer import io
from pcdreamer.cli.summary import summary
from pcdreamer.dream import Prior
from pcdreamer.io.files import naming
from pcdreamer.pipeline import Completer, Stages
from pcdreamer.scan import Scan


@dataclass(frozen=True)
class Work:
    options: dict[str, Any]  # `Completer`'s, but for the prior
    samples: int | None
    missing_only: bool
    min_confidence: float

    def __call__(
        self, source: Path, label: int | None, scan: Scan, prior: str | Prior, targets: list[dict[str, Path]]
    ) -> Iterator[dict[str, Any]]:
        """Write each result to its target's files, and yield its summary."""
        complete = Completer(prior=prior, **self.options)
        with naming(source if label is None else f"{source}, label {label}"):
            made = [complete.stages(scan)] if self.samples is None else complete.samples(scan, self.samples)
        labelled = {} if label is None else {"label": label}
        for stages, paths in zip(made, targets, strict=True):
            yield {"input": str(source)} | self._write(stages, paths) | labelled

    def _write(self, stages: Stages, paths: dict[str, Path]) -> dict[str, Any]:
        result = stages.result.confident(self.min_confidence) if self.min_confidence else stages.result
        result = result.missing() if self.missing_only else result
        if "mesh" in paths:  # first, since its format may be refused
            result.mesh().write(paths["mesh"])
        result.write(paths["output"])
        if "preview" in paths:
            from pcdreamer.preview import picture

            io.write_atomically(paths["preview"], picture(replace(stages, result=result)))
        return {kind: str(path) for kind, path in paths.items()} | summary(result, meshed="mesh" in paths)
