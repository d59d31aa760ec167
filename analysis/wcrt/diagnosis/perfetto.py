"""A run in the Trace Event Format, which ui.perfetto.dev opens."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from wcrt.diagnosis import story
from wcrt.diagnosis.cycle import part_of
from wcrt.diagnosis.explanation import Explanation
from wcrt.diagnosis.kernel_trace import KernelTrace
from wcrt.diagnosis.ranges import Timed
from wcrt.diagnosis.rules import LABELS
from wcrt.diagnosis.scene import Doing, Scene
from wcrt.diagnosis.waits import place
from wcrt.model.run import EMULATED, TaskRun
from wcrt.model.units import US, format_duration

Entry = dict[str, Any]


class _Tracks:
    """Perfetto shows processes and their threads. Here those stand for groups and their tracks."""

    def __init__(self) -> None:
        self.groups: dict[str, int] = {}
        self.tracks: dict[tuple[str, str], int] = {}
        self.entries: list[Entry] = []

    def add(self, group: str, track: str, what: Timed, name: str, **args: object) -> None:
        # The two kinds of id share one range, and a thread that had its process's would be drawn apart.
        if group not in self.groups:
            self.groups[group] = len(self.groups) + len(self.tracks) + 1
            self.entries.append(_label("process_name", group, pid=self.groups[group]))
        if (group, track) not in self.tracks:
            tid = self.tracks[group, track] = len(self.groups) + len(self.tracks) + 1
            self.entries.append(_label("thread_name", track, pid=self.groups[group], tid=tid))
        ids = {"pid": self.groups[group], "tid": self.tracks[group, track]}
        times = {"ts": what.start_ns / US, "dur": (what.end_ns - what.start_ns) / US}
        self.entries.append({"ph": "X", "name": name, **ids, **times, "args": args})


def _label(kind: str, name: str, **ids: int) -> Entry:
    return {"ph": "M", "name": kind, **ids, "args": {"name": name}}


def _add_cycles(tracks: _Tracks, run: TaskRun, explanation: Explanation) -> None:
    group = "Worst cycles" + f" of {run.task}" * run.has_siblings + " (emulated time)" * run.emulated
    for number, cycle in enumerate(explanation.cycles, 1):
        track = f"{number:02}: {format_duration(cycle.response_ns)}"
        tracks.add(group, track, cycle.span, explanation.measures, reason=story.reason(explanation, cycle))
        for piece in cycle.slices:
            chain = " < ".join(story.call_chain([piece]))
            label = LABELS[part_of(piece)]
            tracks.add(
                group, track, piece, label, story=story.tell(piece), phase=piece.phase, call_chain=chain
            )


def export(trace: KernelTrace, explanations: Mapping[TaskRun, Explanation]) -> bytes:
    """Of the tasks of one run."""
    tracks = _Tracks()
    for run, explanation in explanations.items():
        _add_cycles(tracks, run, explanation)
    for scene in trace.scenes(trace.covered):
        tracks.add("Trace", "covered", scene, "covered")
        _add_scene(tracks, scene)
        for track, what, name, args in _own_threads(run, trace, scene):
            tracks.add("Threads", track, what, name, **args)
    about = {"workload": run.manifest.workload, "kernel": run.kernel} | (
        {"time": EMULATED} if run.emulated else {}
    )
    return json.dumps({"traceEvents": tracks.entries, "displayTimeUnit": "ns", "otherData": about}).encode()


def _add_scene(tracks: _Tracks, scene: Scene) -> None:
    for cpu, turns in sorted(scene.turns.items()):
        for turn in turns:
            if not turn.thread.is_idle and (scene.sees_all or turn.leaving):
                tracks.add("CPUs", f"CPU {cpu}", turn, turn.thread.name, tid=turn.thread.tid)
    for (cpu, _), episodes in scene.interrupts.items():
        for episode in episodes:
            tracks.add("CPUs", f"CPU {cpu} interrupts", episode, episode.name)
    for mark in sorted(scene.marks, key=lambda mark: mark.start_ns):
        tracks.add("Probes", f"thread {mark.tid}", mark, mark.name, fields=mark.text)
    free_from_ns: dict[tuple[str, int], int] = {}
    for request in sorted(scene.requests, key=lambda request: request.start_ns):
        lane = 1  # slices on one track may not overlap
        while free_from_ns.get((request.device, lane), 0) > request.start_ns:
            lane += 1
        free_from_ns[request.device, lane] = request.end_ns
        track = f"{request.device} #{lane}"
        tracks.add("Disks", track, request, request.operation, owner=request.owner, bytes=request.size)


def _own_threads(run: TaskRun, trace: KernelTrace, scene: Scene) -> Iterator[tuple[str, Timed, str, Entry]]:
    for thread in run.manifest.threads:
        for stretch in scene.stretches.get(trace.kernel_tids.get(thread.tid, thread.tid), ()):
            name = stretch.doing.name.lower()
            if stretch.doing is Doing.BLOCKED and (function := place(stretch.stack)):
                name += f" in {function}"
            yield (
                f"{thread.name} ({thread.role}, {thread.tid})",
                stretch,
                name,
                {"call_chain": " < ".join(stretch.stack)},
            )
