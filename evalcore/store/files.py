"""The store's files, on a local or shared folder or any pyarrow filesystem."""

import copy
import os
import sys
import threading
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.fs

from evalcore.errors import StoreError, UsageError

PARTIAL = ".partial"  # ends the name of a file that is being written, or whose writer was killed
_PAGE = {"Content-Type": "text/html; charset=utf-8"}  # without it, a browser downloads a page from an object store
_FLUSH_SECONDS = 0.02
_MOST_CACHED = 2**28  # bytes. A larger file would only push others out of memory


class Files:
    """Names are relative to the root, with `/` between parts."""

    def __init__(self, root: str) -> None:
        if "://" not in root:
            self._system, self._root = pyarrow.fs.LocalFileSystem(), Path(root).absolute().as_posix()
        else:
            try:
                self._system, self._root = pyarrow.fs.FileSystem.from_uri(root)
            except (ValueError, OSError, ImportError, pa.ArrowException):
                raise UsageError(
                    "CHURNWATCH_FILES_URL is not a URL that pyarrow can open. Use a folder, or a URL such as s3://BUCKET/FOLDER."
                ) from None
        self._local = isinstance(self._system, pyarrow.fs.LocalFileSystem)

    def under(self, folder: str) -> "Files":
        """The files in a subfolder."""
        inner = copy.copy(self)
        inner._root = self._path(folder)
        return inner

    def location(self, name: str) -> str:
        """Where a person finds the file. It holds no credentials."""
        return self._path(name) if self._local else f"{self._system.type_name}://{self._path(name)}"

    def exists(self, name: str) -> bool:
        """Whether there is a file of this name."""
        with self._explained("read", name):
            return bool(self._system.get_file_info(self._path(name)).is_file)

    def names(self, folder: str) -> list[str]:
        """The files directly in a folder, sorted. Empty if there is no such folder."""
        with self._explained("list", folder):
            entries = self._system.get_file_info(pyarrow.fs.FileSelector(self._path(folder), allow_not_found=True))
        return sorted(f"{folder}/{info.base_name}" for info in entries if info.is_file)

    def subfolders(self) -> list["Files"]:
        """The folders directly under the root. Empty if there is no root."""
        with self._explained("list", ""):
            entries = self._system.get_file_info(pyarrow.fs.FileSelector(self._root, allow_not_found=True))
        return [self.under(info.base_name) for info in entries if info.type == pyarrow.fs.FileType.Directory]

    @contextmanager
    def reading(self, name: str) -> Iterator[pa.NativeFile]:
        """A remote file is fetched whole first, so that a failure to fetch it is never taken for damage in it."""
        with self._explained("read", name), self._system.open_input_file(self._path(name)) as source:
            yield source if self._local else pa.BufferReader(source.read_buffer())

    @contextmanager
    def writing(
        self, name: str, *, durable: bool = False, final_name: Callable[[], str] | None = None
    ) -> Iterator[pa.NativeFile]:
        """Readers see the old file or the whole new one. A durable file is on disk before this returns.

        `final_name` is asked once the file is written. It takes the place of `name`, in the same folder.
        """
        folder = self._path(name).rpartition("/")[0]
        partial = f"{name}.{uuid.uuid4().hex}{PARTIAL}"
        metadata = _PAGE if name.endswith(".html") else None
        with self._explained("write", name):
            self._system.create_dir(folder)
            try:
                with (
                    self._system.open_output_stream(self._path(partial), compression=None, metadata=metadata) as sink,
                    self._flushing(self._path(partial)) if durable else nullcontext(),
                ):
                    yield sink
                if durable:
                    self._sync(self._path(partial))
                self._system.move(self._path(partial), self._path(final_name() if final_name else name))
            except BaseException:
                with suppress(StoreError):
                    self.delete(partial)
                raise
            if durable:
                self._sync(folder)
                self._sync(self._root)

    def delete(self, name: str) -> None:
        """Removes the file, if it is there."""
        if self.exists(name):
            with self._explained("delete", name), suppress(FileNotFoundError):
                self._system.delete_file(self._path(name))

    def _path(self, name: str) -> str:
        return f"{self._root.rstrip('/')}/{name}"

    def _sync(self, path: str) -> None:
        if self._local and os.name == "posix":
            handle = os.open(path, os.O_RDONLY)
            try:
                os.fsync(handle)
            finally:
                os.close(handle)

    @contextmanager
    def _flushing(self, path: str) -> Iterator[None]:
        """Has the disk take in a file while it is written, so that little is left to wait for at its end."""
        if not self._local or sys.platform != "linux":
            yield
            return
        written = threading.Event()

        def flush(handle: int) -> None:
            while not written.wait(_FLUSH_SECONDS):
                os.fdatasync(handle)
                if os.fstat(handle).st_size > _MOST_CACHED:
                    os.posix_fadvise(handle, 0, 0, os.POSIX_FADV_DONTNEED)

        with Path(path).open("rb") as file, ThreadPoolExecutor(1) as pool:
            flushing = pool.submit(flush, file.fileno())
            try:
                yield
            finally:
                written.set()
            flushing.result()

    @contextmanager
    def _explained(self, verb: str, name: str) -> Iterator[None]:
        try:
            yield
        except (OSError, pa.ArrowInvalid) as error:
            number = getattr(error, "errno", None)
            cause = os.strerror(number) if number else str(error).rstrip(".")
            raise StoreError(
                f"Cannot {verb} {self.location(name)}: {cause}. Restore access or space, then run again."
            ) from None
