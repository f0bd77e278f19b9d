"""Loaded into every process that a test starts with the `sabotage` fixture.

A file's name says how the decoder or the disk fails on it, until a file called `mended` exists.
BROKEN_CALL names a function, and the exception that it raises in the children.
CRASH_AT_SIZE is the size of the clips on which the decoder crashes, wherever they are stored.
"""

import builtins
import errno
import os
import pkgutil
import signal
import sys
import time

_real_open = os.open


def _called_from(function):
    frame = sys._getframe()
    while frame and frame.f_code.co_qualname != function:
        frame = frame.f_back
    return frame is not None


def _open(path, *arguments, **options):
    name = os.path.basename(path) if isinstance(path, str) else ""
    if name.endswith(".wav"):
        with open("opened.log", "a") as log:
            log.write(name + "\n")
    if name.endswith(".wav") and not os.path.exists("mended"):
        decoding = not _called_from("PlainReader.work")
        if name.startswith("crash") and decoding:
            os.kill(os.getpid(), signal.SIGSEGV)
        if (name.startswith("stall") and decoding) or name.startswith("deadmount"):
            time.sleep(600)
        if name.startswith("denied"):
            raise PermissionError(errno.EACCES, "Permission denied")
        if name.startswith("blip"):
            open("mended", "w").close()
        if name.startswith(("eio", "blip")):
            raise OSError(errno.EIO, os.strerror(errno.EIO))
    return _real_open(path, *arguments, **options)


def _stat(path, *arguments, real=os.stat, **options):
    if os.environ.get("NO_MOUNT") and str(path).endswith(".wav"):
        raise FileNotFoundError(errno.ENOENT, "No such file or directory")
    return real(path, *arguments, **options)


def _break(function, error):
    """As a new release of a library does, or a bug of ours."""

    def fail(*_, **__):
        raise getattr(builtins, error)("sabotaged")

    owner, _, name = function.rpartition(".")
    setattr(pkgutil.resolve_name(owner), name, fail)


def _crash_at(size):
    from corpuslint.execute import decoding

    def header_of(blob, *arguments, real=decoding.header_of):
        return os.kill(os.getpid(), signal.SIGSEGV) if blob.size == size else real(blob, *arguments)

    decoding.header_of = header_of


if any("corpuslint.execute.child" in argument for argument in sys.orig_argv):
    os.open, os.stat = _open, _stat
    if broken := os.environ.get("BROKEN_CALL"):
        _break(*broken.split())
    if size := os.environ.get("CRASH_AT_SIZE"):
        _crash_at(int(size))
