"""The options that choose a prior, for every command that dreams."""

from __future__ import annotations

from argparse import ArgumentParser
from dataclasses import fields
from typing import TYPE_CHECKING, Any, Literal

from pcdreamer.diffusion.sources import Sources

if TYPE_CHECKING:
    from pcdreamer.dream import Prior


def add_arguments(parser: ArgumentParser, *, views: bool) -> None:
    add = parser.add_argument_group("the prior").add_argument
    add(
        "--prior",
        choices=["builtin", "none", "wonder3d", "sv3d"],
        default="builtin",
        help="what dreams the views: `none` uses the scan alone; the last two need pcdreamer[diffusion]",
    )
    if views:
        add("--views", metavar="DIR", help="use stored views; those of several scans are in DIR/<stem>/")
    add_large_models(parser)


def add_large_models(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("wonder3d and sv3d (each MODEL is a hub id or a folder)").add_argument
    add("--prompt", metavar="TEXT", help='what the object is, such as "a chair"')
    add("--diffusion-steps", type=int, metavar="N", help="denoising steps (default: each model's own)")
    for field in fields(Sources):
        flag = "--" + field.name.replace("_", "-")
        add(flag, metavar="MODEL", help=f"{field.metadata['help']} (default {field.default})")


def take(options: dict[str, Any]) -> Literal["builtin", "none"] | Prior:
    """Remove the options of `add_arguments`, and return the prior that they choose.

    `device`, `precision` and `model` are left in. Before each scan, pass the result through `of_scan`.
    """
    from pcdreamer.priors import make_prior

    given = {field.name: value for field in fields(Sources) if (value := options.pop(field.name)) is not None}
    return make_prior(
        options.pop("prior"),
        views=options.pop("views", None),
        prompt=options.pop("prompt"),
        sources=Sources(**given) if given else None,
        steps=options.pop("diffusion_steps"),
        device=options.get("device", "auto"),
        precision=options.get("precision", "auto"),
        model=options.get("model"),
    )


def of_scan(prior: str | Prior, stem: str, alone: bool) -> str | Prior:
    """The prior for the scan whose result is named `stem`; `alone` if the command has no other scan."""
    from pcdreamer.priors import StoredViews

    return prior.of_scan(stem, alone) if isinstance(prior, StoredViews) else prior
