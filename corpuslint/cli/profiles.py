import click


@click.command("profiles")
@click.argument("name", required=False)
def command(name: str | None) -> None:
    """List the profiles, or print one resolved, as TOML."""
    import tomli_w

    from corpuslint.settings.builtin import profile_names
    from corpuslint.settings.profile import load_profile

    if name is None:
        click.echo("\n".join(f"{each:24} {load_profile(each).description}" for each in profile_names()))
        return
    click.echo(tomli_w.dumps(load_profile(name).document), nl=False)
