import click

from corpuslint.errors import UsageError, did_you_mean


@click.command("rules")
@click.argument("name", required=False)
@click.option("--markdown", is_flag=True, hidden=True, help="Print docs/rules.md.")
def command(name: str | None, markdown: bool) -> None:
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
