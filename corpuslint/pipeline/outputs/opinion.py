"""What a summary says of the second opinion: what it settled, and where it was not believed."""

from collections.abc import Iterator

from corpuslint.engine.context import Context
from corpuslint.engine.opinion import RULE
from corpuslint.schema.wording import count

_MOST_DOUBTS = 10  # for one input


def opinion_notes(context: Context) -> Iterator[str]:
    given, reading, trust = context.input.given, context.options.reading, context.norms.trust
    if not context.policy.runs(RULE):
        return
    doubted = [(name, each) for name, each in trust.items() if each.asked and not each.is_earned]
    for name, each in sorted(doubted, key=lambda pair: -pair[1].asked)[:_MOST_DOUBTS]:
        yield (
            f"{given}: the second opinion of {name} was not used for {count(each.asked, 'row')}. Its median"
            f" error rate is {each.median_rate:.0%} on {count(each.tested, 'row')}, so it does not know the"
            " language, or most transcripts are wrong."
        )
    cleared, confirmed = (
        sum(each.cleared for each in trust.values()),
        sum(each.confirmed for each in trust.values()),
    )
    if cleared or confirmed:
        rows = count(cleared, "flagged row")
        yield f"{given}: the second opinion cleared {rows}, and confirmed {confirmed:,}."
    if copied := sum(each.asked for each in trust.values() if each.is_copy):
        yield (
            f"{given}: pred_text is taken for a copy of the transcript in {count(copied, 'row')}, as nearly"
            " all have the same words. It vouches for none of them."
        )
    if repeated := sum(each.repeated for each in trust.values() if not each.is_copy):
        yield (
            f"{given}: pred_text only repeats the transcript of {count(repeated, 'flagged row')}, as a copy"
            " would, so it clears none of them. --asr gives an opinion of its own."
        )
    is_unused = not any(name.startswith(f"{reading.asr} on ") for name in trust)
    if reading.asr and reading.asr_rows == "flagged" and is_unused and context.input.rows:
        yield f"{given}: {reading.asr} had no flagged row to judge. With --asr-rows all it hears every row."
