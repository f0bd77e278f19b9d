"""Loaded into every process that a test starts with the `sabotage` fixture.

A file's name says how the decoder or the disk fails on it, until a file called `mended` exists.
BROKEN_CALL names a function, and the exception that it raises in the children.
CRASH_AT_SIZE is the size of the clips on which the decoder crashes, wherever they are stored.
DIE_WRITING makes the first cluster worker that writes such a file kill itself, before the file is whole.
NO_MOUNT_OF names a file that a cluster worker cannot see.
ROUND_TRIP is how many seconds each stat and open of a clip waits, as on a network mount.
"""

import builtins
import contextlib
import errno
import os
import pkgutil
import signal
import sys
import threading
import time

_real_open = os.open


def _called_from(function):
    frame = sys._getframe()
    while frame and frame.f_code.co_qualname != function:
        frame = frame.f_back
    return frame is not None


def _round_trip(path):
    if (seconds := os.environ.get("ROUND_TRIP")) and str(path).endswith(".wav"):
        time.sleep(float(seconds))
        with open("threads.log", "a") as log:
            log.write(threading.current_thread().name.removeprefix("MainThread"))


def _open(path, *arguments, **options):
    _round_trip(path)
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
    _round_trip(path)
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
    from corpuslint.measure import decoding

    def header_of(blob, *arguments, real=decoding.header_of):
        return os.kill(os.getpid(), signal.SIGSEGV) if blob.size == size else real(blob, *arguments)

    decoding.header_of, decoding._MOST_RUNS = header_of, 0  # a run of WAV files parses no header


if any("corpuslint.measure.child" in argument for argument in sys.orig_argv):
    os.open, os.stat = _open, _stat
    if broken := os.environ.get("BROKEN_CALL"):
        _break(*broken.split())
    if size := os.environ.get("CRASH_AT_SIZE"):
        _crash_at(int(size))


def _die_writing(name):
    from corpuslint.pipeline import write

    def unless_first(real, is_meant):
        def call(*arguments):
            if is_meant(*arguments):
                with contextlib.suppress(FileExistsError):
                    os.mkdir("died")
                    os.kill(os.getpid(), signal.SIGKILL)
            return real(*arguments)

        return call

    os.replace = unless_first(os.replace, lambda draft, path: name in str(path))
    write.rejected_lines = unless_first(write.rejected_lines, lambda *_: name == "rejected")


if "distributed.cli.dask_worker" in sys.orig_argv and os.environ.get("DIE_WRITING"):
    _die_writing(os.environ["DIE_WRITING"])
if "distributed.cli.dask_worker" in sys.orig_argv and (unseen := os.environ.get("NO_MOUNT_OF")):
    os.path.isfile = lambda path, real=os.path.isfile: real(path) and not str(path).endswith(unseen)
