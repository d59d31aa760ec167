"""Findings on what was found of a user's program, and what could not be seen of it."""

from collections.abc import Iterator

from wcrt.model.run import Finding, Severity, TaskRun

INVALID, DOUBT, NOTE = Severity.INVALID, Severity.DOUBT, Severity.NOTE


def warnings(run: TaskRun) -> Iterator[Finding]:
    """Each warning about a user's program is of work that could not be seen, or could not be timed."""
    facts = {**run.manifest.facts, **(run.ending.facts if run.ending else {})}
    if warning := facts.get("warning"):
        yield Finding(
            "warning", INVALID if run.manifest.workload in ("attach", "watch") else DOUBT, str(warning)
        )
    if demoted := facts.get("demoted"):
        yield Finding("demoted", INVALID, str(demoted))
    if facts.get("inlining") == "unknown":
        message = (
            "The program has no debug information, so inlined calls cannot be ruled out: build it with -g."
        )
        yield Finding("inlining", DOUBT, message)


def jobs_found(run: TaskRun) -> Iterator[Finding]:
    if run.jobs.distribution.proven_ns is not None:
        message = f"The worst case of {run.task} is an upper bound, as its jobs may have been queued."
        yield Finding("bounds", DOUBT, message)
    elif run.account and run.account.bounds:
        yield Finding("bounds", NOTE, f"Some times of {run.task} are upper bounds, but not its worst case.")
    if not (run.ending and run.ending.watch and (account := run.account)):
        return
    before = " What it did before it first waited is unmeasured." if account.before_ns else ""
    yield Finding("jobs", NOTE, f"{run.task}: {account.found}{before}")
    if account.gaps:
        yield Finding("unmeasured", DOUBT, f"{run.task}: {account.gaps}")
    if account.unended_ns > (run.jobs.distribution.max_ns or 0):
        message = f"The last job of {run.task}, with any shutdown, outlasted the others and has no end."
        yield Finding("unended", DOUBT, message)
    if run.ending.watch.polling:
        yield Finding("polling", DOUBT, run.ending.watch.polling)
    if run.ending.watch.unwatched:
        yield Finding("unwatched", NOTE, run.ending.watch.unwatched)
    for chain in run.ending.watch.chains:
        yield Finding("chain", NOTE, f"To time a chain that the run saw, pass --chain {chain}")
