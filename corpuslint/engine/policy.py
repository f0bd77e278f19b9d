"""Which rules run, and how severe their findings are."""

from collections.abc import Iterable, Mapping

from corpuslint.engine.rule import FAMILIES, Rule
from corpuslint.errors import BrokenRuleError, UsageError, did_you_mean
from corpuslint.schema.findings import ERROR
from corpuslint.settings.options import Selection
from corpuslint.settings.profile import Profile


class Policy:
    def __init__(self, rules: Mapping[str, Rule], options: Selection, profile: Profile) -> None:
        self.rules = rules
        self._by_profile, self._thresholds = profile.severity, options.threshold
        for name in profile.severity.keys() - rules.keys():
            raise UsageError(
                f"Profile {profile.name}: unknown key 'severity.{name}'.{did_you_mean(name, rules)}"
            )
        adjustable = [name for name, rule in rules.items() if rule.threshold is not None]
        for name in options.threshold.keys() - adjustable:
            raise UsageError(f"'{name}' has no threshold. These do: {', '.join(adjustable)}.")
        self._dropped = self._named(options.drop, "--drop")
        chosen = self._named(options.select, "--select") if options.select else set(rules)
        silenced = {name for name, severity in profile.severity.items() if severity == "ignore"}
        # A rule selected by its own name outranks its ignored family.
        ignored = self._named(options.ignore, "--ignore") - (set(options.select) - set(options.ignore))
        self._enabled = chosen - (silenced - self._dropped - set(options.select)) - ignored
        self._enabled |= {name for name, rule in rules.items() if rule.is_binding}

    def _named(self, names: Iterable[str], flag: str) -> set[str]:
        found: set[str] = set()
        for name in names:
            if name not in self.rules and name not in FAMILIES:
                hint = did_you_mean(name, [*self.rules, *FAMILIES]) or " `corpuslint rules` lists them."
                raise UsageError(f"{flag}: there is no rule or family called '{name}'.{hint}")
            found |= {rule.name for rule in self.rules.values() if name in (rule.name, rule.family)}
        return found

    def require(self, name: str) -> None:
        if name not in self.rules:
            raise BrokenRuleError(f"There is no rule called '{name}'.{did_you_mean(name, self.rules)}")

    def runs(self, name: str) -> bool:
        self.require(name)
        return name in self._enabled

    def severity(self, name: str, proposed: str | None = None) -> str:
        return ERROR if name in self._dropped else self.own_severity(name, proposed)

    def own_severity(self, name: str, proposed: str | None = None) -> str:
        """Returns the severity that a finding would have without --drop."""
        by_profile = "ignore" if self.rules[name].is_binding else self._by_profile.get(name, "ignore")
        return by_profile if by_profile != "ignore" else proposed or self.rules[name].default_severity

    def threshold(self, name: str) -> float:
        return self._thresholds.get(name, self.rules[name].threshold or 0.0)

    def drops(self, name: str) -> bool:
        return self.runs(name) and self.severity(name) == ERROR
