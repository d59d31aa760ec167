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
            [_deadline(analysis, choice), _what_to_ship(analysis, choice), _how_sure(analysis, choice)],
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
            yield f"{name(setup)}{_of_task(group)}: {gap}{plain.sentence(explanation)}"


def name(setup: Setup) -> str:
    return f"{setup.variant} on {setup.kernel}" if setup.kernel else setup.variant


def _of_task(group: Group) -> str:
    return f", {task_name(group.runs[0])}" if group.runs[0].has_siblings else ""


def _some(setups: Sequence[Setup]) -> str:
    names = [name(setup) for setup in setups]
    return listed(names) if len(names) <= _MOST_NAMED else f"{len(names)} other setups"


def _deadline(analysis: Analysis, choice: Choice) -> Part:
    first, several = choice.first, len(choice.setups) > 1
    is_best = several and not choice.unranked
    headline = {
        Result.MET: "Yes, with the setup to ship" if is_best else "Yes",
        Result.INCONCLUSIVE: "Not proven, but the best setup never missed"
        if is_best
        else "Not proven, but it never missed",
        Result.MISSED: "No, with any setup" if is_best else "No, not with every setup" if several else "No",
        None: "No deadline was given",
    }[first.result]
    verdict = analysis.verdicts.get(first.groups[0])
    if verdict and first.result is Result.INCONCLUSIVE and (verdict.margin_ns or 0) <= 0:
        headline = "Not proven"
    tasks = [group for group in first.tasks if group in analysis.verdicts] or first.tasks
    sentences = [_margin(group, analysis.verdicts.get(group)) for group in tasks[:_MOST_TASKS]]
    if several:
        sentences[0] = f"With {name(first)}, {sentences[0][0].lower()}{sentences[0][1:]}"
    if more := len(tasks[_MOST_TASKS:]):
        sentences.append(f"{counted(more, 'more task')} fared no worse.")
    if free := [group.runs[0].task for group in first.tasks if group not in tasks]:
        named = listed(free) if len(free) <= _MOST_TASKS else f"{len(free)} tasks"
        sentences.append(f"No deadline: {named}.")
    sentences += _the_others(choice) if is_best else ()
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
    missed = sum(setup.result is Result.MISSED for setup in choice.setups)
    last = max(choice.setups, key=lambda setup: setup.urgency)
    count = f"{missed} of the {len(choice.setups)} setups missed. " if 0 < missed < len(choice.setups) else ""
    worst = f"The worst seen was {worst_case(last.groups[0].distribution)}, with {name(last)}."
    if told := (count + worst * (last is not choice.first)).strip():
        yield told


def _what_to_ship(analysis: Analysis, choice: Choice) -> Part:
    first, question = choice.first, "What to ship?"
    if choice.unranked:
        return Part(question, "No choice can be made", [choice.unranked])
    kernel = "PREEMPT_RT" if "PREEMPT_RT" in first.groups[0].runs[0].manifest.host.version else ""
    what = name(first) if first.kernel or len(choice.setups) > 1 else "it as it was measured"
    about = [f"{first.kernel} is a real-time kernel ({kernel})."] * bool(first.kernel and kernel)
    about += ["No other kernel or change was tried."] * (len(choice.setups) == 1)
    if first.result is Result.MET:
        also = [setup for setup in choice.setups[1:] if setup.result is Result.MET]
        others = [f"The deadline was also met with {_some(also)}."] if also else []
        return Part(question, f"Ship {what}", [*about, *others], first.result)
    if first.result is Result.MISSED:
        least = [f"The least bad was {what}."] * (len(choice.setups) > 1)
        cure = "Mend the cause below, or let wcrt tune look for a cure."
        return Part(
            question, "Nothing yet: do not ship", [*least, *about[-1:] * (not least), cure], first.result
        )
    if first.result is None:
        lowest = f"The lowest worst case: {what}" if len(choice.setups) > 1 else "Nothing to choose from"
        return Part(question, lowest, [*about, "To learn whether that is enough, pass --deadline."])
    best = [f"The best so far is {what}."] * (len(choice.setups) > 1)
    if choice.emulated and best:
        return Part(question, f"{what}, if a real Pi confirms it", about, first.result)
    return Part(question, "Nothing yet: prove it first", [*best, *about], first.result)


def _how_sure(analysis: Analysis, choice: Choice) -> Part:
    first = choice.first
    verdicts = [analysis.verdicts[group] for group in first.groups if group in analysis.verdicts]
    verdict = next((one for one in verdicts if one.result is first.result), None)
    sentences = [] if choice.unranked else list(_standing(choice))
    if choice.emulated:
        headline = "Emulated: confirm it on a real Pi"
        sentences.insert(0, "These are not a Pi's times.")
    elif verdict is None:
        headline = "It is the worst that was seen, not a bound"
    elif verdict.result is Result.MISSED:
        headline = "Certain: it was seen to miss"
        sentences.insert(0, verdict_headline(verdict, first.groups[0].measures))
    elif verdict.result is Result.MET:
        least = min(verdicts, key=lambda one: one.samples or 0)
        headline = f"95% confident that under {odds(least.miss_rate_bound or least.miss_rate)} cycles miss"
        length = format_duration(least.length_ns or 0)
        seen = f"No miss in {counted(least.samples or 0, 'cycle')} over {length}."
        sentences.insert(
            0, f"{seen} Misses that come in clusters, or under another load, may be more frequent."
        )
    else:
        headline = "Not sure: it needs more evidence"
        sentences[:0] = verdict.obstacles[:2]
    return Part("How sure is that?", headline, sentences)


def _standing(choice: Choice) -> Iterator[str]:
    others = choice.others
    if clear := others.get(Outcome.BETTER):
        whom = "every other setup" if len(clear) == len(choice.setups) - 1 > 1 else _some(clear)
        yield f"The best setup is clearly faster than {whom}, at 95% confidence."
    if alike := others.get(Outcome.CANNOT_TELL):
        yield f"The runs cannot tell {'it' if clear else 'the best setup'} from {_some(alike)}."
    if faster := others.get(Outcome.WORSE):
        yield f"In most of its slow cycles it is slower than {_some(faster)}."
