import contextlib
import signal
from pathlib import Path

import click


@click.command("explore")
@click.argument("directory", metavar="DIR")
@click.option("--port", type=int, default=0, metavar="N", help="The port on 127.0.0.1. Default: a free one.")
@click.option("--no-browser", is_flag=True, help="Only print the URL.")
@click.option("--decisions", metavar="FILE", help="The CSV file that holds the decisions.")
@click.option("--allow-remote", is_flag=True, help="Play the audio that the report has at URLs.")
def command(directory: str, port: int, no_browser: bool, decisions: str | None, allow_remote: bool) -> None:
    """See, hear and decide on the rows of a report, in a browser."""
    from corpuslint.explorer import start
    from corpuslint.text.characters import visible

    explorer = start(
        Path(directory), port=port, decisions=decisions, browser=not no_browser, allow_remote=allow_remote
    )
    with contextlib.suppress(KeyboardInterrupt):
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # a closed terminal must leave no clips behind
            signal.signal(signal.SIGHUP, signal.default_int_handler)
        click.echo(explorer.url)
        click.echo("Open that URL in a browser. Ctrl-C stops the explorer.", err=True)
        if explorer.decisions:
            click.echo(visible(f"Decisions go to {explorer.decisions}. {explorer.caution}".strip()), err=True)
        explorer.wait()
    explorer.stop()
