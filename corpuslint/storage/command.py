"""The output of a shell command. Only --run-commands lets a reader make such a location."""

import os
import subprocess
import tempfile

from corpuslint.schema.facts import AudioFault, Fault
from corpuslint.schema.locations import Location
from corpuslint.storage.blob import BUFFER_BYTES, Blob, Heartbeat
from corpuslint.storage.file import FileBlob

_MAX_COMMAND_OUTPUT = 1 << 32  # the most that a WAV stream can declare


def open_blob(location: Location, beat: Heartbeat, prefetch: int) -> Blob:
    """The command stays in this child's process group, which the supervisor ends on a stall."""
    with (
        tempfile.TemporaryFile() as output,
        tempfile.TemporaryFile() as errors,
        subprocess.Popen(
            str(location.address), shell=True, cwd=location.address_root, bufsize=0,
            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=errors,
        ) as process,
    ):  # fmt: skip
        assert process.stdout
        limit = _MAX_COMMAND_OUTPUT
        while output.tell() < limit and (data := process.stdout.read(BUFFER_BYTES)):
            if not output.tell() and not data.startswith(b"RIF"[: len(data)]):
                limit = BUFFER_BYTES  # enough to say what it is instead
            output.write(data)
            beat()
        process.stdout.close()
        if not output.tell():
            status = process.wait()
            errors.seek(0)
            complaint = errors.read(300).decode(errors="replace").strip().partition("\n")[0]
            detail = f"its command wrote nothing and exited with {status}: {complaint}".removesuffix(": ")
            raise AudioFault(Fault.UNREADABLE if status else Fault.EMPTY, detail)
        output.flush()
        return FileBlob(os.dup(output.fileno()), output.tell(), location, beat, prefetch)
