"""Files on a disk or in an object store. A URL becomes a `UPath`, which is used as a `Path`."""

import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, cast

from dq_assets.errors import DqError, needs

Options = Mapping[str, str]  # As `deltalake` takes them.

_LIBRARIES = {"s3": "s3fs", "gs": "gcsfs", "az": "adlfs", "abfs": "adlfs"}
_CLIENT_LIBRARIES = ("botocore", "aiobotocore", "aiohttp", "azure", "google", "gcsfs")
_S3 = {
    "access_key_id": "key",
    "secret_access_key": "secret",
    "session_token": "token",
    "endpoint_url": "endpoint_url",
    "endpoint": "endpoint_url",
}


def resolve(text: str, base: Path, options: Options | None = None) -> Path:
    """The path that a setting names: a URL, or a local path from `base`."""
    protocol, is_url, _ = text.partition("://")
    if not is_url:
        return base / Path(text).expanduser()
    from upath import UPath

    return cast(Path, UPath(text, **fsspec_options(protocol, options or {})))


def fsspec_options(protocol: str, options: Options) -> dict[str, Any]:
    if protocol not in _LIBRARIES:
        raise DqError(f"`{protocol}://` is not a known store. Use a folder, or one of {', '.join(_LIBRARIES)}.")
    needs(_LIBRARIES[protocol], "s3" if protocol == "s3" else "stores")
    given: dict[str, Any] = {
        key.lower().removeprefix("aws_").removeprefix("azure_storage_"): value for key, value in options.items()
    }
    if protocol == "s3":
        region = {"client_kwargs": {"region_name": given["region"]}} if "region" in given else {}
        given = {_S3[key]: value for key, value in given.items() if key in _S3} | region
    elif protocol == "gs":
        given = {"token": given["google_service_account"]} if "google_service_account" in given else {}
    return {**given, "use_listings_cache": False}  # Other processes write there too.


@contextmanager
def reaching(path: object) -> Iterator[None]:
    """Turns the errors that a store's libraries raise when it cannot be reached into a `DqError`."""
    try:
        yield
    except Exception as error:
        if type(error).__module__.partition(".")[0] not in _CLIENT_LIBRARIES:
            raise
        raise DqError(f"The store cannot be reached: {error}. See `storage_options`.", path) from None


def check_readable(path: Path) -> None:
    """Raises if the path may not be looked at or listed. To `exists` and `glob` it would just be absent."""
    if not is_remote(path):
        with suppress(FileNotFoundError, NotADirectoryError):
            os.scandir(path).close()


def is_remote(path: Path) -> bool:
    return "://" in str(path)


def _fs(path: Path) -> Any:
    return cast(Any, path).fs


def make_folder(path: Path) -> None:
    if not is_remote(path):  # A store has no folders.
        path.mkdir(parents=True, exist_ok=True)


def remove_tree(path: Path) -> None:
    if not is_remote(path):
        shutil.rmtree(path, ignore_errors=True)
        return
    with suppress(OSError):
        if files := _fs(path).find(str(path)):
            _fs(path).rm(files)


def link(file: Path, target: Path) -> Path:
    """Makes a hard link, or else a copy that the store makes itself."""
    make_folder(target.parent)
    if is_remote(file):
        _fs(file).cp_file(str(file), str(target))
        return target
    try:
        os.link(file, target)
    except OSError:  # Some file systems have no hard links.
        shutil.copyfile(file, target)
    return target


def stamp(file: Path) -> tuple[object, ...]:
    """A value that changes when the file does. A store's times are whole seconds, so its ETag is used.

    On a disk, a program can set the time of the content, but not that of the inode, which comes third.
    """
    try:
        if is_remote(file):
            info = _fs(file).info(str(file))
            return info["size"], info.get("ETag") or info.get("etag")
        stat = file.stat()
        return stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_ino
    except FileNotFoundError:
        return ()


def sizes_below(folder: Path) -> dict[str, int]:
    """The size of every file below a folder in a store, by its path from there, in one listing."""
    with reaching(folder):
        root, listing = f"{cast(Any, folder).path.rstrip('/')}/", _fs(folder).find(str(folder), detail=True)
    return {name.removeprefix(root): info["size"] for name, info in listing.items()}


def local(file: Path, scratch: Path) -> Path:
    """The file, downloaded if it is in a store."""
    if not is_remote(file):
        return file
    copy = scratch / os.urandom(8).hex() / file.name
    copy.parent.mkdir(parents=True)
    _fs(file).get_file(str(file), str(copy))
    return copy
