"""Sends Python's use of files to the mirror."""

from __future__ import annotations

import builtins
import errno
import fcntl
import functools
import io
import os
import posix
import stat
import sys
from collections.abc import Callable
from typing import Any

from trainbisect_probe.import_hooks import once_imported
from trainbisect_probe.isolation import stale_reads
from trainbisect_probe.isolation.compiled import redirect_libraries
from trainbisect_probe.isolation.listing import Listing
from trainbisect_probe.isolation.mirror import LinkMirror, is_placeholder
from trainbisect_probe.isolation.replacing import replace_function
from trainbisect_probe.isolation.view import lineage

_WRITES = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
# The functions of `os` that take one path and need no more than the right place.
_READING = ("access", "getxattr", "listxattr", "statvfs")
_MAKING = ("mkfifo", "mknod")
_ALTERING = ("chmod", "chown", "lchown", "removexattr", "setxattr", "truncate", "utime")
# Audit events that change files, each with how many paths lead its arguments.
_CHANGES = {"os.remove": 1, "os.rmdir": 1, "os.mkdir": 1, "os.rename": 2, "os.truncate": 1, "os.chmod": 1}
_LIBRARIES = tuple(f"{prefix}/lib/python" for prefix in (sys.prefix, sys.base_prefix))
_ABOVE_LIBRARIES = {folder for each in _LIBRARIES for folder in lineage(each)[:-1]}
_F_GETPATH = 50  # on macOS


class _Redirect:
    """Each public method stands in for the function of the same name, which it is given first."""

    mirror: LinkMirror

    def install(self) -> None:
        for owner in (builtins, io):
            replace_function(owner, "open", self.open_file)
        for name in ("open", "stat", "lstat", "listdir", "scandir", "readlink", "chdir", "mkdir", "rmdir", "link"):
            replace_function(os, name, getattr(self, name))
        for names, method in (
            (("symlink",), self.symlink),
            (("remove", "unlink"), self.unlink),
            (("rename", "replace"), self.rename),
            (_READING, functools.partial(self._at, self._read)),
            (_MAKING, functools.partial(self._at, self._entry)),
            (_ALTERING, self._alter),
        ):
            for name in names:
                replace_function(os, name, method)
        replace_function(os, "system", lambda real, command: real(self._in_words(command)))
        once_imported("subprocess", lambda defined: replace_function(defined["Popen"], "__init__", self._start_program))
        once_imported("shutil", _remove_trees_by_path)
        # Bytecode is kept by the path of its source, which must not differ from run to run.
        replace_function(sys.modules["_frozen_importlib_external"], "cache_from_source", self._bytecode)
        redirect_libraries(self._read, functools.partial(self._own, content=False), self._database)

    def open_file(self, real: Any, file: Any, mode: Any = "r", *more: Any, **options: Any) -> Any:
        if options.get("opener"):  # it calls os.open, and may mean something else by the name
            return real(file, mode, *more, **options)
        if not isinstance(mode, str) or set(mode).isdisjoint("wax+"):
            return real(self._read(file), mode, *more, **options)
        return real(
            self._entry(file) if "x" in mode else self._own(file, content="w" not in mode), mode, *more, **options
        )

    def open(self, real: Any, path: Any, flags: int, mode: int = 0o777, *, dir_fd: int | None = None) -> Any:
        follow = not flags & os.O_NOFOLLOW
        if flags & os.O_EXCL:
            place = self._entry(path, dir_fd)
        elif flags & _WRITES or os.path.isdir(self._read(path, dir_fd)):  # a folder is opened to work in it
            place = self._own(path, dir_fd, content=not flags & os.O_TRUNC, follow=follow)
        else:
            place = self._read(path, dir_fd)
        return real(
            place, flags & ~os.O_NOFOLLOW if not follow and is_placeholder(place) else flags, mode, dir_fd=dir_fd
        )

    def stat(self, real: Any, path: Any, *, dir_fd: int | None = None, follow_symlinks: bool = True) -> Any:
        place = self._read(path, dir_fd)
        status = real(place, dir_fd=dir_fd, follow_symlinks=follow_symlinks)
        return real(place, dir_fd=dir_fd) if stat.S_ISLNK(status.st_mode) and is_placeholder(place) else status

    def lstat(self, real: Any, path: Any, *, dir_fd: int | None = None) -> Any:
        # As torch is imported, it has `inspect` resolve the path of every module, which takes ten thousand of these.
        is_library = type(path) is str and (path.startswith(_LIBRARIES) or path in _ABOVE_LIBRARIES)
        if is_library and not path.startswith(self.mirror.root):
            return real(path)
        return self.stat(posix.stat, path, dir_fd=dir_fd, follow_symlinks=False)

    def listdir(self, real: Any, path: Any = None) -> Any:
        return real(self._read(path))

    def scandir(self, real: Any, path: Any = None) -> Listing:
        if isinstance(path, int):
            return Listing(real(path), "", _path_of(path))
        path = "." if path is None else os.fspath(path)
        return Listing(real(self._read(path)), path, path)

    def readlink(self, real: Any, path: Any, *, dir_fd: int | None = None) -> Any:
        if is_placeholder(place := self._read(path, dir_fd)):
            raise _error(errno.EINVAL, path)
        return _like(path, self.mirror.original(os.fsdecode(real(place, dir_fd=dir_fd))))

    def chdir(self, real: Any, path: Any) -> None:
        real(path if isinstance(path, int) else self._working_folder(path))

    def mkdir(self, real: Any, path: Any, mode: int = 0o777, *, dir_fd: int | None = None) -> None:
        place = self._entry(path, dir_fd)
        if os.path.isdir(place):  # as in makedirs(exist_ok=True), before something is saved there
            self.mirror.prepare_for_output(self.mirror.for_writing(_absolute(path, dir_fd)))
        real(place, mode, dir_fd=dir_fd)

    def rmdir(self, real: Any, path: Any, *, dir_fd: int | None = None) -> None:
        real(self._as_folder(self._entry(path, dir_fd)), dir_fd=dir_fd)

    def unlink(self, real: Any, path: Any, *, dir_fd: int | None = None) -> None:
        if is_placeholder(place := self._entry(path, dir_fd)) and os.path.isdir(place):
            raise _error(errno.EISDIR, path)
        real(place, dir_fd=dir_fd)

    def rename(self, real: Any, src: Any, dst: Any, *, src_dir_fd: Any = None, dst_dir_fd: Any = None) -> None:
        old, new = self._entry(src, src_dir_fd), self._entry(dst, dst_dir_fd)
        if self.mirror.is_shared(_absolute(new)) != self.mirror.is_shared(_absolute(old)):
            raise _error(errno.EXDEV, src)  # a placeholder must not leave the mirror, so moves.py makes a copy
        real(self._as_folder(old), self._as_folder(new))
        if not self.mirror.is_shared(_absolute(new)):
            stale_reads.moved(self.mirror.original(_absolute(old)))
            stale_reads.replaced(self.mirror.original(_absolute(new)))

    def link(
        self, real: Any, src: Any, dst: Any, *, src_dir_fd: Any = None, dst_dir_fd: Any = None, **options: Any
    ) -> None:
        real(self._own(src, src_dir_fd, follow=False), self._entry(dst, dst_dir_fd), **options)

    def symlink(self, real: Any, src: Any, dst: Any, target_is_directory: bool = False, *, dir_fd: Any = None) -> None:
        place = self._entry(dst, dir_fd)
        real(src if self.mirror.is_shared(_absolute(place)) else self.mirror.link_target(os.fsdecode(src)), place)

    def _alter(self, real: Any, path: Any, *more: Any, **options: Any) -> Any:
        follow = options.get("follow_symlinks", real.__name__ != "lchown")
        if isinstance(path, int) and not fcntl.fcntl(path, fcntl.F_GETFL) & os.O_ACCMODE:
            path = _path_of(path)  # it was opened for reading, and so may be the original
        return real(self._own(path, options.get("dir_fd"), follow=follow), *more, **options)

    def _start_program(self, real: Any, process: Any, args: Any, *more: Any, **options: Any) -> None:
        words = list(map(self._in_words, args)) if isinstance(args, (list, tuple)) else self._in_words(args)
        if options.get("cwd"):
            options["cwd"] = self._working_folder(options["cwd"])
        real(process, words, *more, **options)

    def _in_words(self, text: Any) -> Any:
        """Give another program the run's version of each absolute path that has one."""
        import re

        def own(path: re.Match[str]) -> str:
            place = self.mirror.for_reading(path[0])
            has_version = os.path.exists(place) and not self.mirror.leads_to_original(place)
            return place if has_version and path[0].strip("/.") else path[0]

        is_text = isinstance(text, (str, os.PathLike)) and isinstance(os.fspath(text), str)
        return re.sub(r"(?<![^\s=<>'\"])/[^\s;&|<>'\"]*", own, os.fspath(text)) if is_text else text

    def _working_folder(self, path: Any) -> str:
        self.mirror.expand_if_small(place := os.fsdecode(self._place(self.mirror.for_writing, path)))
        return place

    def _bytecode(self, real: Any, path: Any, *more: Any, **options: Any) -> Any:
        return real(self.mirror.original(os.fspath(path)) if sys.pycache_prefix else path, *more, **options)

    def _at(self, place_of: Callable[..., Any], real: Any, path: Any, *more: Any, **options: Any) -> Any:
        return real(place_of(path, options.get("dir_fd")), *more, **options)

    def _read(self, path: Any, dir_fd: int | None = None) -> Any:
        is_plainly_relative = type(path) is str and dir_fd is None and not path.startswith(("/", ".."))
        if is_plainly_relative and posix.getcwd().startswith(self.mirror.root):  # as for each file of a data set
            return path
        return self._place(self.mirror.for_reading, path, dir_fd)

    def _entry(self, path: Any, dir_fd: int | None = None) -> Any:
        """For what makes, removes or renames a folder's entry."""
        return self._place(functools.partial(self.mirror.for_writing, follow=False), path, dir_fd)

    def _own(self, path: Any, dir_fd: int | None = None, content: bool = True, follow: bool = True) -> Any:
        def copied(absolute: str) -> str:
            self.mirror.copy(place := self.mirror.for_writing(absolute, follow), content)
            if not self.mirror.is_shared(place):
                stale_reads.replaced(self.mirror.original(place))
            return place

        return self._place(copied, path, dir_fd)

    def _as_folder(self, place: Any) -> Any:
        """The kernel has other rules for a folder than for a link to one."""
        if is_placeholder(place):
            self.mirror.expand(_absolute(place))
        return place

    def _database(self, name: Any) -> Any:
        return name if str(name).startswith((":memory:", "file:")) else self._own(name)

    def _place(self, place_of: Callable[[str], str], path: Any, dir_fd: int | None = None) -> Any:
        """Anything but a path is left for the real function to use or refuse. So is a path that needs no change."""
        if not isinstance(path, (str, bytes, os.PathLike)) or not os.fspath(path):
            return path
        absolute = _absolute(path, dir_fd)
        place = place_of(absolute)
        return path if place == absolute and dir_fd is None else _like(path, place)

    def refuse_the_rest(self, event: str, arguments: tuple[Any, ...]) -> None:
        """An audit hook, for Python that goes around these functions, as io.FileIO does."""
        if event == "open":
            is_write = isinstance(arguments[2], int) and arguments[2] & _WRITES
            if is_write and sys._getframe(1).f_code is not self.open_file.__code__:
                self._require_own(arguments[0], follow=True)
        elif event in _CHANGES:
            for path in arguments[: _CHANGES[event]]:
                self._require_own(path, follow=False)

    def _require_own(self, path: Any, follow: bool) -> None:
        if isinstance(path, (str, bytes, os.PathLike)):
            absolute, mirror = _absolute(path), self.mirror
            place = mirror.for_writing(absolute, follow)
            if not mirror.is_shared(place) and (
                mirror.original(absolute) == absolute or (follow and os.path.isfile(place) and is_placeholder(place))
            ):
                raise _error(errno.EACCES, path)


_REDIRECT = _Redirect()


def start(mirror: LinkMirror, has_landlock: bool) -> None:
    """A process that was forked warm moves from its server's mirror to its own."""
    is_installed = hasattr(_REDIRECT, "mirror")
    _REDIRECT.mirror = mirror
    if not is_installed:
        _REDIRECT.install()
        if not has_landlock:
            sys.addaudithook(_REDIRECT.refuse_the_rest)


def _remove_trees_by_path(shutil: dict[str, Any]) -> None:
    """Its other way checks that a folder stays the same one, which a folder that is expanded does not."""
    shutil.update(_use_fd_functions=False, _rmtree_impl=shutil["_rmtree_unsafe"])


def _absolute(path: Any, dir_fd: int | None = None) -> str:
    text = os.fsdecode(path)
    return text if text.startswith("/") else os.path.join(os.getcwd() if dir_fd is None else _path_of(dir_fd), text)


def _path_of(descriptor: int) -> str:
    if sys.platform == "darwin":
        return os.fsdecode(fcntl.fcntl(descriptor, _F_GETPATH, bytes(1024)).rstrip(b"\0"))
    return posix.readlink(f"/proc/self/fd/{descriptor}")


def _like(given: Any, path: str) -> str | bytes:
    return os.fsencode(path) if isinstance(os.fspath(given), bytes) else path


def _error(code: int, path: Any) -> OSError:
    return OSError(code, os.strerror(code), os.fspath(path))
