"""What a blocked thread was waiting for, told from where it blocked and from what woke it."""

import re
from dataclasses import dataclass
from enum import StrEnum
from functools import cache

from wcrt.diagnosis.devices import UNNAMED
from wcrt.diagnosis.scene import Actor, Call, Stack, Stretch, Waking


class WaitKind(StrEnum):
    PROBE = "wcrt's probe"
    STOP = "a signal to go on"
    DEVICE = "a device"
    PAGE = "a page"
    LOCK = "a lock"
    DISK = "the disk"
    NETWORK = "the network"
    TIMER = "a timer"
    THREAD = "another thread"
    UNKNOWN = "something unknown"


# The first that any frame matches decides: a lock taken inside a file system is a lock.
_BY_FRAME = {
    WaitKind.PROBE: r"uprobe_(notify_resume|handle_\w+)|handle_swbp|handle_singlestep",
    WaitKind.STOP: r"do_signal_stop|ptrace_stop",
    WaitKind.PAGE: r"(__)?handle_mm_fault|do_page_fault|filemap_fault|do_swap_page|\w+_page_mkwrite",
    WaitKind.LOCK: r"_*(futex_|rt_mutex_|mutex_lock|rwsem_down|rwbase_|rtlock_|rt_(spin|read|write)_lock"
    r"|down_(read|write)|percpu_(rwsem|down)|lock_sock|locks_lock|fcntl_setlk)\w*|schedule_rtlock|do_futex",
    WaitKind.DISK: r"_*(io_schedule|bit_wait_io|jbd2_|wait_transaction_|start_this_handle|ext4_|f2fs_|xfs_"
    r"|btrfs_|fat_|balance_dirty|wb_wait_|inode_wait_for_writeback"
    r"|sync_inodes|submit_bio|blk_|mmc_|folio_wait)\w*",
    WaitKind.NETWORK: r"_*(sk_wait_|sk_stream_wait|skb_wait_|tcp_|udp_|inet6?_)\w*",
    WaitKind.TIMER: r"(do|hrtimer)_nanosleep\w*|timerfd_read\w*|msleep\w*|usleep_range\w*",
    WaitKind.THREAD: r"do_wait|(anon_)?pipe_(read|write)|io_cqring_wait\w*",
}
_PATTERNS = {kind: re.compile(pattern) for kind, pattern in _BY_FRAME.items()}
_PAGE_OR_BUFFER_LOCK = {"__folio_lock", "__folio_lock_killable", "__filemap_get_folio", "__lock_buffer"}
_FILE_CALL = re.compile(r"_*(vfs_|ext4_|jbd2_|f2fs_|path_openat|do_filp_open|fput|do_fsync|ksys_sync)")
_INHERITING = re.compile(r"_*(rt_mutex_|rtlock_|rt_spin_lock|schedule_rtlock|futex_lock_pi)")
_IN_USERS_LOCK = re.compile(r"_*(do_futex|futex_|locks_lock|fcntl_setlk)")
_PLUMBING = re.compile(
    r"_*(perf_trace|traceiter|schedule|preempt_schedule|io_schedule|cond_resched|bit_wait|wait_on_bit"
    r"|out_of_line_wait|wait_woken|rt_mutex_(schedule|slowlock)|rtlock_slowlock|dynamic_|\[unknown"
    r"|wait_for_com|folio_wait_bit|rt_spin_lock|raw_spin_(un)?lock"
    r"|(native_|pv_)?queued_(spin|read|write)_lock|osq_lock|rwsem_(optimistic_spin|spin_on_owner))"
)


@dataclass(frozen=True)
class Wait:
    thread: Actor
    kind: WaitKind
    stack: Stack
    waker: Actor | None
    call: Call | None = None
    interrupt: str = ""
    """The one that ended it, if any."""

    @property
    def place(self) -> str:
        return place(self.stack)

    @property
    def is_in_file_call(self) -> bool:
        return any(_FILE_CALL.match(frame) for frame in self.stack)

    @property
    def inherits(self) -> bool:
        """Whether the holder is lent the waiter's priority."""
        return self.call is Call.INHERITING_MUTEX or any(map(_INHERITING.match, self.stack))

    @property
    def is_for_spinlock(self) -> bool:
        """One of those that sleep under PREEMPT_RT."""
        return any(frame.startswith(("schedule_rtlock", "rtlock_slowlock")) for frame in self.stack)

    @property
    def is_for_users_lock(self) -> bool:
        """One that the program took, and so no kernel can spare it."""
        return self.kind is WaitKind.LOCK and bool(self.call or any(map(_IN_USERS_LOCK.match, self.stack)))


def place(stack: Stack) -> str:
    """The innermost function that says more than that the thread was switched out."""
    return next((_bare(frame) for frame in stack if not _PLUMBING.match(frame)), "")


def is_plain_futex(stack: Stack) -> bool:
    """One without priority inheritance."""
    return place(stack).lstrip("_").startswith("futex_wait")


def classify(blocked: Stretch, *, is_ours: bool = True) -> WaitKind:
    """A stranger's page fault is no cause of ours: what counts is what it waits for in there."""
    stack, waking = blocked.stack, blocked.waking
    kind = _by_stack(stack, is_ours)
    if blocked.state in ("T", "t"):
        return WaitKind.STOP
    if blocked.call and kind in (None, WaitKind.LOCK):
        if blocked.call is not Call.CONDITION:
            return WaitKind.LOCK
        return WaitKind.TIMER if waking and waking.is_by_timer else WaitKind.THREAD
    if kind is WaitKind.DISK and place(stack) in _PAGE_OR_BUFFER_LOCK and _is_unlocking(waking):
        return WaitKind.LOCK
    return kind or (_by_waking(waking) if waking else WaitKind.UNKNOWN)


def _by_waking(waking: Waking) -> WaitKind:
    if waking.completes_request or waking.interrupt.startswith("BLOCK"):
        return WaitKind.DISK
    if waking.interrupt.startswith("NET_"):
        return WaitKind.NETWORK
    if waking.is_by_timer:
        return WaitKind.TIMER
    if waking.thread:
        return WaitKind.DEVICE if waking.thread.name.startswith("irq/") else WaitKind.THREAD
    is_a_devices = waking.interrupt not in ("", UNNAMED, "IPI") and not waking.interrupt.endswith("softirq")
    return WaitKind.DEVICE if is_a_devices else WaitKind.UNKNOWN


def _is_unlocking(waking: Waking | None) -> bool:
    """Such a lock is also held during I/O, and is then released by the request's completion."""
    if waking is None or waking.thread is None:
        return False
    return not (waking.completes_request or waking.interrupt or waking.thread.serves_interrupts)


@cache
def _by_stack(stack: Stack, is_ours: bool) -> WaitKind | None:
    frames = [_bare(frame) for frame in stack]
    kinds = (kind for kind, pattern in _PATTERNS.items() if any(map(pattern.fullmatch, frames)))
    return next((kind for kind in kinds if is_ours or kind is not WaitKind.PAGE), None)


def _bare(frame: str) -> str:
    """Without what the compiler adds, as in `__mutex_lock.constprop.0`."""
    return frame.partition(".")[0]
