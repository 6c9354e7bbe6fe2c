"""Files named by `s3://` URLs. Credentials are found as AWS's own tools find them."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from pyarrow import fs

from vicino_core.errors import VicinoError

_SCHEME = "s3://"


def is_s3(name: object) -> bool:
    return isinstance(name, str) and name.startswith(_SCHEME)


def objects_under(url: str) -> dict[str, PurePosixPath] | None:
    """The URL of each object under a prefix, with its path from there. None if `url` is itself an object."""
    with _bucket(url, "read") as (store, path):
        kind = store.get_file_info(path).type
        if kind == fs.FileType.NotFound:
            raise VicinoError(f"There is no file or folder {url}.")
        if kind == fs.FileType.File:
            return None
        found = store.get_file_info(fs.FileSelector(path, recursive=True))
    return {
        _SCHEME + entry.path: PurePosixPath(entry.path).relative_to(path) for entry in found if entry.is_file
    }


def size_of(url: str) -> int:
    with _bucket(url, "read") as (store, path):
        return store.get_file_info(path).size or 0


def download(url: str, target: Path) -> None:
    with _bucket(url, "read") as (store, path):
        fs.copy_files(path, str(target), source_filesystem=store, destination_filesystem=fs.LocalFileSystem())


def upload(source: Path, url: str) -> None:
    with _bucket(url, "written") as (store, path):
        fs.copy_files(str(source), path, source_filesystem=fs.LocalFileSystem(), destination_filesystem=store)


@contextmanager
def _bucket(url: str, verb: str) -> Iterator[tuple[fs.FileSystem, str]]:
    # Not parsed as a URL: `?`, `#` and `%` are plain characters in an object's name.
    path = url.removeprefix(_SCHEME).rstrip("/")
    if not path:
        raise VicinoError(f"{url} names no bucket.")
    try:
        yield (
            fs.S3FileSystem(
                endpoint_override=os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL"),
                region=os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION"),
            ),
            path,
        )
    except (OSError, ValueError) as error:
        raise VicinoError(f"{url} cannot be {verb}: {error}") from None
