"""What threads asked of the kernel: it tells a mutex from a condition variable, and shows file I/O."""

import re
from dataclasses import dataclass, replace

from wcrt.diagnosis.scene import Call, Episode, Event, Handlers, Mark, Scene
from wcrt.model.units import US

FUTEX = "syscalls:sys_enter_futex"

_PROMPTLY_NS = 200 * US
"""From a call to the sleep or the waking that it brings about."""
_FUTEX = re.compile(r"uaddr: (\w+)\W+op: (\w+)\W+val: (\w+)")
_WAIT, _LOCK_PI, _UNLOCK_PI, _WAIT_BITSET, _WAIT_REQUEUE_PI, _LOCK_PI2 = 0, 6, 7, 9, 11, 13
_OPERATION, _HAS_WAITERS = 0x7F, 1 << 31
_FILE_EVENTS = {
    "writeback:writeback_dirty_folio": "wrote to a file",
    "filemap:mm_filemap_get_pages": "read a file",
}


@dataclass(frozen=True)
class Asked:
    time_ns: int
    call: Call | None
    """None if it cannot block."""
    futex: str = ""


class Calls:
    """No event marks a call's end, so a call counts only for what follows it promptly."""

    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        self.latest: dict[int, Asked] = {}
        self.lockers: dict[int, Asked] = {}
        self.handlers: Handlers = {
            FUTEX: self.futex,
            "filelock:flock_lock_inode": self.file_lock,
            "filelock:posix_lock_inode": self.file_lock,
            **dict.fromkeys(_FILE_EVENTS, self.file_access),
        }

    def futex(self, event: Event) -> None:
        if match := _FUTEX.match(event.text):
            operation = int(match[2], 16) & _OPERATION
            call = _futex_call(operation, int(match[3], 16) & 0xFFFFFFFF)
            self.latest[event.tid] = Asked(event.time_ns, call, match[1])
            self.lockers.pop(event.tid, None)
            if operation in (_LOCK_PI, _LOCK_PI2):
                self.lockers[event.tid] = self.latest[event.tid]
            elif operation == _UNLOCK_PI:
                self.hand_over(event, match[1])

    def hand_over(self, event: Event, futex: str) -> None:
        """A thread that asks for an inheriting mutex spins, with no event, while its holder runs."""
        for tid, asked in list(self.lockers.items()):
            if asked.futex == futex:
                self.scene.mutex_spins[tid].append(Episode(asked.time_ns, event.time_ns, event.comm))
                del self.lockers[tid]

    def file_lock(self, event: Event) -> None:
        is_deferred = event.text.endswith("ret=1")
        self.latest[event.tid] = Asked(event.time_ns, Call.FILE_LOCK if is_deferred else None)

    def file_access(self, event: Event) -> None:
        self.scene.file_accesses.append(
            Mark(event.time_ns, event.time_ns, event.tid, _FILE_EVENTS[event.event])
        )

    def resume(self, event: Event, tid: int, left_ns: int) -> None:
        """The time for which a thread was preempted does not age its call."""
        if asked := self.latest.get(tid):
            self.latest[tid] = replace(asked, time_ns=asked.time_ns + event.time_ns - left_ns)

    def recent(self, event: Event, tid: int) -> Asked | None:
        asked = self.latest.get(tid)
        return asked if asked and event.time_ns - asked.time_ns < _PROMPTLY_NS else None


def _futex_call(operation: int, value: int) -> Call | None:
    """glibc's locks wait while their word is 2 or 3. Robust ones and musl's set its top bit."""
    if operation in (_LOCK_PI, _LOCK_PI2, _UNLOCK_PI):
        return Call.INHERITING_MUTEX
    if operation in (_WAIT, _WAIT_BITSET):
        return Call.MUTEX if value in (2, 3) or value & _HAS_WAITERS else Call.CONDITION
    return Call.CONDITION if operation == _WAIT_REQUEUE_PI else None
