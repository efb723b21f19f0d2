"""From a model's source to a folder: the user's own, the hub's cache, or a download."""

import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import httpx2
from huggingface_hub import HfApi, errors, try_to_load_from_cache
from tqdm import tqdm

from pcdreamer.diffusion.layouts import LAYOUTS, files_in
from pcdreamer.diffusion.sources import Sources
from pcdreamer.errors import InputError
from pcdreamer.io.files import naming


def find(name: str, source: str) -> Path | None:
    """The checked folder of a model, or None if it has to be downloaded. The network is not used."""
    layout, folder = LAYOUTS[name], Path(source)
    with naming(source):
        is_folder = source and folder.is_dir()
    if not is_folder:
        if folder.exists() or not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", source, re.ASCII):
            raise InputError(f"{source}: no such folder; give {layout.title} as a folder or as a hub id")
        first = layout.parts[0].path(layout.parts[0].config)
        with _explained(name, source):
            cached = try_to_load_from_cache(source, first)
        if not isinstance(cached, str):
            return None
        folder = Path(cached).parents[first.count("/")]
        try:
            layout.files(files_in(folder), source)
        except InputError:  # A download was cut short.
            return None
    layout.verify(folder)
    return folder


def fetch(sources: Mapping[str, str]) -> dict[str, Path]:
    """The folders of several models. All that are missing are looked up and announced before any download."""
    found = {name: find(name, source) for name, source in sources.items()}
    folders = {name: folder for name, folder in found.items() if folder}
    plans = {name: _plan(name, source) for name, source in sources.items() if name not in folders}
    for _, notice in plans.values():
        tqdm.write(notice, file=sys.stderr)
    for name, (files, _) in plans.items():
        with _explained(name, sources[name]):
            folders[name] = Path(HfApi().snapshot_download(sources[name], allow_patterns=files))
        LAYOUTS[name].verify(folders[name])
    return folders


def _plan(name: str, source: str) -> tuple[list[str], str]:
    """The files to download, and a notice of their licence and of their size in the hub's listing."""
    layout, api = LAYOUTS[name], HfApi()
    with _explained(name, source):
        info = api.model_info(source, files_metadata=True, timeout=30)
        if info.gated:
            api.auth_check(source)
    sizes = {file.rfilename: file.size or 0 for file in info.siblings or []}
    files = layout.files(sizes, source)
    licence = layout.licence
    if source != getattr(Sources(), name):
        stated = info.card_data and info.card_data.license
        licence = f"{stated or 'not stated'} on its model card; the original's is {licence}"
    size = tqdm.format_sizeof(sum(sizes[file] for file in files), "B")
    return files, f"Downloading {source} ({size}). Licence: {licence}."


@contextmanager
def _explained(name: str, source: str) -> Iterator[None]:
    instead = f"or give a folder with --{name.replace('_', '-')}"
    try:
        yield
    except errors.GatedRepoError as error:
        raise InputError(
            f"{source}: it is gated; accept its terms on its hub page and run `hf auth login`, {instead}"
        ) from error
    except (errors.RepositoryNotFoundError, errors.HFValidationError) as error:
        raise InputError(
            f"{source}: no such folder, and no such model on the hub; if it is private, run `hf auth login`"
        ) from error
    except errors.OfflineModeIsEnabled as error:
        raise InputError(f"{source}: it is not downloaded yet; unset HF_HUB_OFFLINE, {instead}") from error
    except (httpx2.TransportError, errors.LocalEntryNotFoundError) as error:
        raise InputError(f"{source}: cannot reach the hub; connect to the network, {instead}") from error
    except (OSError, RuntimeError, ValueError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"{source}: the download failed ({cause}); try again, {instead}") from error
