"""Make a dataset from a folder of meshes, or add views to PCN or ShapeNet-55."""

from argparse import ArgumentParser
from dataclasses import fields
from pathlib import Path
from typing import Any

from pcdreamer.cli.priors import add_large_models
from pcdreamer.diffusion.sources import Sources
from pcdreamer.errors import InputError

PRIORS = ("builtin", "wonder3d", "sv3d", "true")


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "meshes",
        type=Path,
        metavar="MESHES",
        help="folder of OBJ, PLY, STL, OFF or GLB meshes; subfolders are categories",
    )
    add("-o", "--output", type=Path, required=True, metavar="DATA", help="a new folder, or one to resume")
    add(
        "--recipe",
        choices=["default", "paper"],
        default="default",
        help="`default` keeps the meshes, to be scanned anew in training; `paper` writes PCN's layout",
    )
    add(
        "--up",
        choices=["x", "y", "z", "-x", "-y", "-z"],
        default="y",
        help="the meshes' upward axis: z for most CAD parts; write --up=-y for a negative one (default y)",
    )
    add(
        "--val", type=float, default=0.1, metavar="SHARE", help="of the objects, to validate on (default 0.1)"
    )
    add("--test", type=float, default=0.1, metavar="SHARE", help="of the objects, to test on (default 0.1)")
    add("--split-like", type=Path, metavar="DIR", help="take the objects and splits of PCN or ShapeNet-55")
    add("--seed", type=int, default=0, help="decides the splits, scans and views (default 0)")
    add("--workers", type=int, metavar="N", help="processes (default: all cores)")
    add = parser.add_argument_group("views, for the paper's network").add_argument
    add(
        "--views",
        metavar="PRIOR",
        help="builtin, wonder3d or sv3d; `true` draws the mesh itself, which gives the answer away and is "
        "only an upper bound; or a folder of the authors' .pfm views",
    )
    add("--view-count", type=int, default=6, metavar="N", help="1 to 8 (default 6)")
    add("--view-size", type=int, default=224, metavar="PIXELS", help="(default 224)")
    add("--model", type=Path, metavar="DIR", help="frames and dreams (default: the built-in weights)")
    add("--device", default="auto", help="auto, cpu, cuda or cuda:N")
    add_large_models(parser)


def _place(path: Path | None) -> str | None:
    return None if path is None else str(path.absolute())


def run(meshes: Path, output: Path, views: str | None, workers: int | None, **options: Any) -> int:
    if workers is not None and workers < 1:
        raise InputError(f"--workers must be at least 1, not {workers}")

    from pcdreamer.datasets import SPLITS
    from pcdreamer.datasets.build import build
    from pcdreamer.datasets.made import Settings, ViewSettings
    from pcdreamer.datasets.workers import cores

    options["split_like"] = _place(options["split_like"])
    settings = Settings(**{field.name: options[field.name] for field in fields(Settings)})
    wanted: ViewSettings | Path | None = None if views is None else Path(views)
    if views in PRIORS:
        wanted = ViewSettings(
            views,
            count=options["view_count"],
            size=options["view_size"],
            seed=options["seed"],
            model=_place(options["model"]),
            prompt=options["prompt"],
            steps=options["diffusion_steps"],
            sources={f.name: options[f.name] for f in fields(Sources) if options[f.name] is not None},
        )
    dataset = build(meshes, output, settings, wanted, workers=workers or cores(), device=options["device"])

    counts = {split: len(dataset.items(split)) for split in SPLITS}
    print(f"{output}: " + ", ".join(f"{count:,} {split}" for split, count in counts.items()))
    if skipped := dataset.manifest.skipped:
        print(f"Meshes skipped: {len(skipped):,}. dataset.json gives the causes.")
    if absent := dataset.manifest.absent:
        print(f"Objects left out because their meshes are gone or broken: {len(absent):,}.")
    if settings.test and not counts["test"]:
        print("No object fell to the test split. To get some, make a set with a larger --test.")
    if views == "true":
        print("These views show the true objects, so a score with them is only an upper bound.")
    return 0
