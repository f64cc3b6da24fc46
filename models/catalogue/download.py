"""One file from the Hugging Face hub: resumed, verified, and renamed into place.

`hf_hub_download` throws away an interrupted download and checks only sizes, so this uses the
library's session and error handling directly.
"""

import errno
import hashlib
import os
import shutil
from collections.abc import Callable
from pathlib import Path
from urllib.parse import urljoin, urlsplit

import httpx2
from huggingface_hub import constants, get_session, get_token, hf_hub_url, hf_raise_for_status
from huggingface_hub.errors import HfHubHTTPError, OfflineModeIsEnabled

from onbelay.models.errors import ModelError

Report = Callable[[str, int, int], None]
ATTEMPTS = 3


class NotServed(ModelError):
    """The hub answered, and will not give this file."""


def download(repository: str, file: str, folder: Path, report: Report) -> Path:
    """Fetch a file into `folder`, going on from whatever an earlier attempt left there."""
    target = folder / Path(file).name
    if target.exists():
        return target
    url = hf_hub_url(repository, file)
    try:
        checksum, size = _describe(url)
        part = folder / f"{target.name}.{checksum[:16]}.part"
        for attempts_left in reversed(range(ATTEMPTS)):
            try:
                _append(url, part, size, lambda done: report(target.name, done, size or 0))
                break
            except httpx2.TransportError:
                if not attempts_left:
                    raise
    except HfHubHTTPError as error:
        status = error.response.status_code
        if status in (401, 403, 404):
            raise NotServed(
                f"The hub does not serve {file} of {repository} (HTTP {status}). Check the name; "
                "a gated model also needs HF_TOKEN."
            ) from None
        raise ModelError(f"The hub failed with HTTP {status}. Try again later.") from None
    except (httpx2.HTTPError, OfflineModeIsEnabled) as error:
        raise ModelError(
            f"{file} could not be downloaded: no connection ({error}). Try again with a network "
            "(the download resumes), or give the path of a GGUF file as the model."
        ) from None
    if _checksum(part, like=checksum) != checksum:
        part.unlink()
        raise ModelError(f"{file} arrived damaged (wrong checksum) and was discarded. Try again.")
    return part.replace(target)


def _headers() -> dict[str, str]:
    """The library's own headers would also describe this machine to the hub."""
    headers = {"user-agent": "onbelay", "accept-encoding": "identity"}
    return headers | ({"authorization": f"Bearer {token}"} if (token := get_token()) else {})


def _describe(url: str) -> tuple[str, int | None]:
    """A file's checksum and size. For a large file, they are on the redirect to its storage."""
    for _ in range(5):
        response = get_session().head(url, headers=_headers(), follow_redirects=False, timeout=30)
        moved = urljoin(url, response.headers.get("location", ""))
        same_host = urlsplit(moved).netloc == urlsplit(url).netloc
        if not (response.is_redirect and same_host) or "x-linked-etag" in response.headers:
            break
        url = moved
    if not response.is_redirect:
        hf_raise_for_status(response)
    headers = response.headers
    checksum = headers.get("x-linked-etag", headers.get("etag", "")).removeprefix("W/").strip('"')
    if len(checksum) not in (40, 64) or not checksum.isalnum():
        raise ModelError(f"The hub gave no checksum for {url}, so the file cannot be trusted.")
    length = None if response.is_redirect else headers.get("content-length")
    size = headers.get("x-linked-size", length)
    return checksum, int(size) if size else None


def _append(url: str, part: Path, size: int | None, report: Callable[[int], None]) -> None:
    have = part.stat().st_size if size and part.exists() else 0
    if size and have >= size:
        return
    if size and shutil.disk_usage(part.parent).free < size - have:
        needed = f"{(size - have) / 1e9:.1f} GB more are needed"
        raise OSError(errno.ENOSPC, f"{os.strerror(errno.ENOSPC)} ({needed})")
    headers = _headers() | ({"range": f"bytes={have}-"} if have else {})
    timeout = max(30, constants.HF_HUB_DOWNLOAD_TIMEOUT)
    with get_session().stream(
        "GET", url, headers=headers, follow_redirects=True, timeout=timeout
    ) as response:
        hf_raise_for_status(response)
        with part.open("ab" if response.status_code == 206 else "wb") as output:
            for chunk in response.iter_bytes():
                output.write(chunk)
                report(output.tell())
            output.flush()
            os.fsync(output.fileno())


def _checksum(path: Path, like: str) -> str:
    """The hub names large files by SHA-256, and small ones by their git blob id."""
    blob_header = b"blob %d\0" % path.stat().st_size
    start = hashlib.sha256() if len(like) == 64 else hashlib.sha1(blob_header)
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: start).hexdigest()
