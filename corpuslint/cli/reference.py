"""The commands that explain: `rules` and `profiles`."""

import click

from corpuslint.errors import UsageError, did_you_mean


@click.command("profiles")
@click.argument("name", required=False)
def profiles_command(name: str | None) -> None:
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


@click.command("rules")
@click.argument("name", required=False)
@click.option("--markdown", is_flag=True, hidden=True, help="Print docs/rules.md.")
def rules_command(name: str | None, markdown: bool) -> None:
    """List the rules, or explain one rule or family."""
    from corpuslint.engine.rule import FAMILIES
    from corpuslint.report.views import reference
    from corpuslint.rules import all_rules

    rules = all_rules()
    if markdown:
        click.echo(reference.markdown(rules.values()), nl=False)
    elif name in rules:
        click.echo(reference.explanation(rules[name]))
    elif name is None or name in FAMILIES:
        click.echo(reference.listing(rule for rule in rules.values() if name in (None, rule.family)))
    else:
        raise UsageError(
            f"There is no rule or family called '{name}'.{did_you_mean(name, [*rules, *FAMILIES])}"
        )
