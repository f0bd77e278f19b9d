"""The command line: a thin layer over the Python API. Commands import what they need when they run."""

import io
import os
import signal
import sys
from typing import NoReturn

import click

from corpuslint import tuning
from corpuslint.cli import check, diagnose, export, reference, reports, segment
from corpuslint.errors import CorpuslintError, own_fault
from corpuslint.text.characters import visible
from corpuslint.version import __version__

_FAILED, _INTERRUPTED, _PIPE_CLOSED = 2, 130, 141


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="corpuslint")
def cli() -> None:
    """Find the rows of a speech corpus that would crash or spoil training.

    Exit status: 0 clean, 1 findings, 2 the run could not be done, 130 interrupted.
    """


for _module in (check, segment, export, reports, reference, diagnose):
    for _command in vars(_module).values():
        if isinstance(_command, click.Command):
            cli.add_command(_command)


def _run() -> int:
    try:
        with cli.make_context("corpuslint", sys.argv[1:]) as context:
            status = cli.invoke(context) or 0
        sys.stdout.flush()
    except click.exceptions.Exit as done:
        return done.exit_code
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return _FAILED
    except click.ClickException as error:
        return _fail(error.format_message())
    except CorpuslintError as error:
        return _fail(str(error))
    except KeyboardInterrupt:
        click.echo("\nInterrupted. The same command resumes.", err=True)
        return _INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED
    except OSError as error:
        return _fail(f"{error.filename or 'Input or output'}: {error.strerror}.")
    except Exception as error:
        if os.environ.get("CORPUSLINT_DEBUG"):
            raise
        return _fail(own_fault(error))
    return status


def _fail(message: str) -> int:
    click.echo(f"{click.style('error:', fg='red', bold=True)} {visible(message)}", err=True)
    return _FAILED


def main() -> NoReturn:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    if isinstance(sys.stdout, io.TextIOWrapper) and not sys.stdout.isatty():
        sys.stdout.reconfigure(write_through=False)  # PYTHONUNBUFFERED would cost a system call for each line
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    tuning.is_command_line = True
    tuning.choose_library_settings()
    tuning.collect_garbage_seldom()
    sys.exit(_run())
