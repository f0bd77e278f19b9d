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
    from corpuslint.formats.registry import require_known_manifest

    profile = load_profile(name)
    require_known_manifest(profile)
    click.echo(tomli_w.dumps(profile.document), nl=False)
