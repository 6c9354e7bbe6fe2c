"""Programs that pip cannot install, from conda-forge into the user's cache."""

import asyncio
import os
import shutil
from pathlib import Path

from vicino.terminal import say
from vicino_core.errors import VicinoError
from vicino_core.home.locks import locked


def install_once(package: str, version: str, otherwise: str, cache: Path | None = None) -> Path:
    """The package's `bin` folder. `otherwise` tells the user what to do if it cannot be installed."""
    cache = cache or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "vicino"
    prefix = cache / f"{package}-{version}"
    with locked(cache / "lock"):
        if not (prefix / "installed").exists():
            say(f"Installing {package} {version} from conda-forge into {prefix}.")
            shutil.rmtree(prefix, ignore_errors=True)
            try:
                asyncio.run(_install(f"{package} =={version}", prefix))
            except Exception as error:
                raise VicinoError(f"{package} could not be installed ({error}). {otherwise}") from None
            (prefix / "installed").touch()
    return prefix / "bin"


async def _install(wanted: str, prefix: Path) -> None:
    import rattler

    records = await rattler.solve(["conda-forge"], [wanted], virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, prefix, show_progress=False)
