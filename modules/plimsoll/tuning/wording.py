"""The findings in the words that the command and the page share."""

from plimsoll.tuning.perplexity import Perplexity
from plimsoll.tuning.search import Findings
from plimsoll.tuning.speed import MARGIN, TURN_READS, TURN_WRITES, Round


def format_rate(tokens_per_second: float) -> str:
    decimals = 0 if tokens_per_second >= 100 else 1 if tokens_per_second >= 1 else 2
    return f"{tokens_per_second:,.{decimals}f}"


def top_speeds(findings: Findings) -> Round:
    """What a whole bar stands for, in every plot."""
    speeds = [trial.speed.usual for sweep in findings.sweeps for trial in sweep.trials if trial.speed]
    speeds.append(findings.after.usual)
    return Round(max(each.reading for each in speeds), max(each.writing for each in speeds))


def describe_workload(findings: Findings) -> str:
    workload = findings.workload
    return (
        f"Tokens a second on {findings.device}, reading {workload.prompt_tokens:,} tokens and then writing "
        f"{workload.reply_tokens:,}, without drafting. "
        f"To count as best, a change must win by {MARGIN - 1:.0%} and in every round."
    )


def describe_outcome(findings: Findings) -> str:
    before, after = findings.before.usual, findings.after.usual
    if not findings.changes:
        why = (
            "Nothing was clearly faster than the present options."
            if findings.sweeps
            else "There is no option to try for this model on this computer."
        )
        return (
            f"{why} It reads {format_rate(after.reading)} and writes {format_rate(after.writing)} "
            "tokens a second."
        )
    changes = [
        f"{sweep.title}: {trial.candidate.label} (was {was.candidate.label})."
        for sweep in findings.sweeps
        for trial in sweep.trials
        for was in sweep.trials
        if trial.is_best and was.candidate.is_present and trial is not was
    ]
    return (
        f"{' '.join(changes)} Reading {TURN_READS:,} tokens and writing {TURN_WRITES} takes "
        f"{1 - after.turn_seconds / before.turn_seconds:.0%} less time."
    )


def format_perplexity(found: Perplexity) -> str:
    return f"{found.value:,.3f} ± {found.standard_error:,.3f}"


def describe_extent(found: Perplexity) -> str:
    return f"{found.tokens:,} tokens" + (f", in windows of {found.window}" * (found.tokens >= found.window))
