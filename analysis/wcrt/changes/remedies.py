"""Turns the remedies that an explanation names into changes, as the workload offers them."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from wcrt.changes.change import Change
from wcrt.changes.offer import Offer, OfferedRemedy
from wcrt.diagnosis import explain
from wcrt.diagnosis.rules import Remedy
from wcrt.model.boot import OWN, Boot
from wcrt.model.run import TaskRun


def changes_for(
    run: TaskRun, offer: Offer, boot: Boot, given: Collection[str], kernels: Sequence[str]
) -> tuple[list[Change], list[Remedy]]:
    """Those that can be tried on this run, and the remedies that cannot. `given` are its options' names."""
    offered = [one for one in offer.workload.remedies if not set(one.unless.split()) & set(given)]
    found = {
        remedy: [
            change for one in offered if one.kind == remedy for change in _changes(run, one, boot, kernels)
        ]
        for remedy in explain(run).remedies
    }
    return [change for some in found.values() for change in some], [
        one for one, some in found.items() if not some
    ]


def _changes(run: TaskRun, remedy: OfferedRemedy, boot: Boot, kernels: Sequence[str]) -> Iterator[Change]:
    host = run.manifest.host
    if remedy.kind == Remedy.OTHER_KERNEL:
        # The causes that name this remedy are those that more preemption cures.
        for kernel in kernels if "PREEMPT_RT" not in host.version else ():
            if kernel not in (boot.kernel, OWN):
                yield Change(
                    remedy.title.replace("{kernel}", kernel), "kernel", remedy.options, kernel=kernel
                )
    elif remedy.kind == Remedy.ISOLATED_CPU:
        if (
            (last := (host.cpus or 1) - 1)
            and len(kernels) > 1
            and boot.isolate is None
            and boot.kernel != OWN
        ):
            options = {name: value.replace("{isolated}", str(last)) for name, value in remedy.options.items()}
            yield Change(remedy.title, remedy.kind, options, isolate=last)
    elif not _is_already_so(run, remedy.options):
        yield Change(remedy.title, remedy.kind, remedy.options)


def _is_already_so(run: TaskRun, options: Mapping[str, str]) -> bool:
    if "priority" in options:
        return any(thread.priority >= int(options["priority"]) for thread in run.threads("task"))
    return all(
        str(run.manifest.options.get(name.replace("-", "_"))) == value for name, value in options.items()
    )
