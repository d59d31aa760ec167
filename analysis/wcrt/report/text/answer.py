"""What whoever decides needs to know of each program, in plain words, for the page and the terminal."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from wcrt.diagnosis import can_explain, explain, plain
from wcrt.diagnosis.explanation import worst_ns
from wcrt.model.errors import WcrtError
from wcrt.model.group import Group, task_name, unique
from wcrt.model.table import WAKE_UP
from wcrt.model.units import counted, format_duration
from wcrt.report.text.wording import ONLY_WAKE_UP, listed, marked_title, verdict_headline, worst_case
from wcrt.stats.analysis import Analysis
from wcrt.stats.choice import Choice, Setup, choices
from wcrt.stats.comparison import Outcome
from wcrt.stats.trials import had_trials
from wcrt.stats.verdict import Result, Verdict, odds

_MOST_TASKS, _MOST_NAMED = 5, 2


@dataclass(frozen=True)
class Part:
    question: str
    headline: str
    sentences: Sequence[str]
    result: Result | None = None
    """Which gives the headline its colour."""


@dataclass(frozen=True)
class Answer:
    choice: Choice
    title: str
    parts: Sequence[Part]


def answers(analysis: Analysis) -> list[Answer]:
    return [
        Answer(
            choice,
            " ".join(filter(None, (choice.program, marked_title(analysis, choice.emulated, "").strip()))),
            [_deadline(analysis, choice), _what_to_ship(choice), _how_sure(choice)],
        )
        for choice in choices(analysis)
    ]


def causes(choice: Choice) -> Iterator[str]:
    """Why the worst setup was that slow; and the best, if it misses too."""
    ends = unique([choice.worst, choice.first])
    for setup in (one for one in ends if one is ends[0] or one.result is Result.MISSED):
        group = setup.groups[0]
        if not (run := max(filter(can_explain, group.runs), key=worst_ns, default=None)):
            continue
        try:
            explanation = explain(run)
        except WcrtError:  # the findings say that its trace is damaged
            continue
        if explanation.cycles:
            is_the_worst = explanation.cycles[0].response_ns >= max(map(worst_ns, group.runs))
            gap = "" if is_the_worst else f"Its very worst, {worst_case(group.distribution)}, has no trace. "
            cause = plain.sentence(explanation, had_trials=had_trials(group))
            yield f"{name(setup)}{_of_task(group)}: {gap}{cause}"


def name(setup: Setup) -> str:
    return f"{setup.variant} on {setup.kernel}" if setup.kernel else setup.variant


def _of_task(group: Group) -> str:
    return f", {task_name(group.runs[0])}" if group.runs[0].has_siblings else ""


def _some(setups: Sequence[Setup]) -> str:
    names = [name(setup) for setup in setups]
    return listed(names) if len(names) <= _MOST_NAMED else f"{len(names)} other setups"


def _deadline(analysis: Analysis, choice: Choice) -> Part:
    first, several = choice.first, len(choice.setups) + len(choice.partial) > 1
    is_best = several and not choice.unranked
    clean = "Not proven, but the best setup never missed" if is_best else "Not proven, but it never missed"
    among = f"No: every setup{' that was fully tried' * bool(choice.partial)} missed"
    headline = {
        Result.MET: "Yes, with the best setup" if is_best else "Yes",
        Result.INCONCLUSIVE: "Not proven" if first.doubts else clean,
        Result.MISSED: among if is_best else "No, not with every setup" if several else "No",
        None: "No deadline was given",
    }[first.result]
    tasks = [group for group in first.tasks if group in analysis.verdicts] or first.tasks
    sentences = [_margin(group, analysis.verdicts.get(group)) for group in tasks[:_MOST_TASKS]]
    if several:
        sentences[0] = f"With {name(first)}, {sentences[0][0].lower()}{sentences[0][1:]}"
    if more := len(tasks[_MOST_TASKS:]):
        sentences.append(f"{counted(more, 'less urgent task is', 'less urgent tasks are')} listed below.")
    unjudged = [group.runs[0].task for group in first.tasks if group not in tasks]
    for why, names in (("No deadline was set for", unjudged), ("This leaves out", choice.left_out)):
        if names:
            sentences.append(
                f"{why} {listed(names) if len(names) <= _MOST_TASKS else f'{len(names)} tasks'}."
            )
    sentences += _the_others(choice) if several else ()
    sentences += [ONLY_WAKE_UP] * (tasks[0].measures == WAKE_UP)
    return Part("Does it meet its deadline?", headline, sentences, first.result)


def _margin(group: Group, verdict: Verdict | None) -> str:
    subject = task_name(group.runs[0]) if group.runs[0].has_siblings else f"the worst {group.measures}"
    worst = worst_case(group.distribution)
    told = f"{subject[0].upper()}{subject[1:]} " + (
        f"took {worst}" if group.runs[0].has_siblings else f"was {worst}"
    )
    if verdict is None:
        return f"{told}."
    margin_ns, deadline = verdict.margin_ns, f"its deadline of {format_duration(verdict.deadline_ns)}"
    if margin_ns is None or (margin_ns >= 0 and verdict.result is Result.MISSED):
        return f"{told}. {verdict_headline(verdict, group.measures)}"
    if margin_ns < 0:
        is_proven = verdict.result is Result.MISSED and verdict.proven_ns is None
        return f"{told}: {'' if is_proven else 'up to '}{format_duration(-margin_ns)} over {deadline}."
    share = margin_ns * 100 // verdict.deadline_ns
    return f"{told}: a margin of {format_duration(margin_ns)} ({share}%) under {deadline}."


def _the_others(choice: Choice) -> Iterator[str]:
    setups, worst = [*choice.setups, *choice.partial], choice.worst
    if 0 < (missed := sum(setup.result is Result.MISSED for setup in setups)) < len(setups):
        yield f"{missed} of the {len(setups)} setups missed."
    if worst is not choice.first:
        group = worst.groups[0]
        yield f"The worst setup, {name(worst)}, took {worst_case(group.distribution)}."


def _what_to_ship(choice: Choice) -> Part:
    first, question, several = choice.first, "What to ship?", len(choice.setups) > 1
    if choice.unranked:
        return Part(question, "No choice can be made", [choice.unranked])
    is_real_time = "PREEMPT_RT" in first.groups[0].runs[0].manifest.host.version
    what = name(first) if first.kernel or several else "it as it was measured"
    about = [f"{first.kernel} is a real-time kernel (PREEMPT_RT)."] * bool(first.kernel and is_real_time)
    untried = ["No other kernel or change was tried."] * (not several and not choice.partial)
    if hopes := [one for one in choice.partial if one.result is not Result.MISSED and not one.doubts]:
        untried.append(f"Worth a study under every load and with every task: {_some(hopes)}.")
    if first.result is Result.MISSED:
        least = [f"The least bad was {what}."] * several
        cure = "Mend the cause, or search for a cure with the command wcrt tune."
        return Part(question, "Nothing yet: do not ship", [*least, *untried, cure], first.result)
    if first.result is None:
        lowest = f"The lowest worst case: {what}" if several else "Nothing to choose from"
        return Part(question, lowest, [*about, *untried, "To learn whether that is enough, pass --deadline."])
    if first.doubts:
        return Part(question, "Nothing yet: prove it first", untried, first.result)
    best = [f"The best so far is {what}.", *about] * several
    if choice.left_out or first.groups[0].measures == WAKE_UP:
        return Part(question, "Nothing yet: judge the whole program", [*best, *untried], Result.INCONCLUSIVE)
    if first.result is Result.MET:
        also = [setup for setup in choice.setups[1:] if setup.result is Result.MET]
        others = [f"The deadline was also met with {_some(also)}."] if also else []
        return Part(question, f"Ship {what}", [*about, *others, *untried], first.result)
    if choice.emulated and several:
        return Part(question, f"{what}, if a real Pi confirms it", [*about, *untried], first.result)
    return Part(question, "Nothing yet: prove it first", [*best, *untried], first.result)


def _how_sure(choice: Choice) -> Part:
    first = choice.first
    verdict = first.verdicts[0] if first.verdicts else None
    if verdict is None:
        headline, sentences = "It is the worst that was seen, not a bound", first.doubts[:2]
    elif verdict.result is Result.MISSED:
        headline = (
            "It was seen to miss, but some runs are in doubt"
            if first.doubts
            else "Certain: it was seen to miss"
        )
        told = verdict_headline(verdict, first.groups[0].measures)
        whose = f"With {name(first)}: " * (len(choice.setups) > 1)
        sentences = [whose + told, *first.doubts[:1]]
    elif verdict.result is Result.MET:
        least = min(first.verdicts, key=lambda one: one.samples or 0)
        rate, length_ns = least.miss_rate_bound or least.miss_rate, least.length_ns or 0
        length, gap = format_duration(length_ns), format_duration(length_ns / (rate * (least.samples or 1)))
        headline = f"95% confident that under {odds(rate)} cycles miss"
        sentences = [
            f"No miss in {counted(least.samples or 0, 'cycle')} over {length}.",
            f"That still allows one miss in {gap}, and more if they cluster or the load differs.",
        ]
    else:
        headline = "Not sure: it needs more evidence"
        seen = [f"No miss in {counted(verdict.samples, 'cycle')}."] if verdict.samples else []
        sentences = first.doubts[:2] or [*seen, *verdict.obstacles[:2] * (not choice.emulated)]
    if choice.emulated:
        headline, sentences = "Emulated: confirm it on a real Pi", ["These are not a Pi's times.", *sentences]
    is_compared = not (choice.unranked or first.doubts or first.result is Result.MISSED)
    return Part("How sure is that?", headline, [*sentences, *(_standing(choice) if is_compared else ())])


def _standing(choice: Choice) -> Iterator[str]:
    others = choice.others
    if clear := others.get(Outcome.BETTER):
        whom = "every other setup" if len(clear) == len(choice.setups) - 1 > 1 else _some(clear)
        yield f"As for the ranking, its slow cycles are clearly shorter than with {whom} (95% confidence)."
    if alike := others.get(Outcome.CANNOT_TELL):
        yield f"The runs cannot tell {'it' if clear else 'the best setup'} from {_some(alike)}."
    if faster := others.get(Outcome.WORSE):
        yield f"In most of its slow cycles it is slower than {_some(faster)}."
