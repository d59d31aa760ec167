/*
 * Each event that fires in an ordinary cycle costs the task some 700 instructions, and a call chain
 * three times that. So an event is left out wherever it could tell nothing.
 */
#include "events.h"

#include <glob.h>
#include <string.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>

#include "files.h"
#include "tracefs.h"

#define SPINS "flags & 9" /* the kernel's LCB_F_SPIN and LCB_F_RT */

const char *const basic_events[] = {
	"sched:sched_switch",	   "sched:sched_waking",
	"irq:irq_handler_entry",   "irq:irq_handler_exit",
	"block:block_getrq",	   "block:block_rq_issue",
	"block:block_rq_complete", NULL,
};

static const char *const softirq_events[] = { "irq:softirq_entry", "irq:softirq_exit", NULL };

static const char *const further_events[] = {
	"irq_vectors:local_timer_entry", /* an x86's timer is not among its ordinary interrupts */
	"irq_vectors:local_timer_exit",
	"syscalls:sys_enter_futex",
	"syscalls:sys_enter_rt_sigreturn",
	"sched:sched_migrate_task",
	"signal:signal_generate",
	"signal:signal_deliver",
	"filelock:flock_lock_inode",
	"filelock:posix_lock_inode",
	"writeback:writeback_dirty_folio",
	"filemap:mm_filemap_get_pages",
	NULL,
};

static bool is_preempt_rt(void)
{
	struct utsname host;

	return !uname(&host) && strstr(host.version, "PREEMPT_RT");
}

static bool has_cpu_limits(void)
{
	bool is_limited = false;
	char quota[32];
	glob_t found;

	if (glob("/sys/fs/cgroup/{,*/,*/*/,*/*/*/,*/*/*/*/}cpu.{max,cfs_quota_us}", GLOB_BRACE,
		 NULL, &found))
		return false;
	for (size_t i = 0; i < found.gl_pathc; i++)
		is_limited |= read_text(found.gl_pathv[i], quota, sizeof(quota)) &&
			      !strchr("m-", *quota); /* "max", or -1 */
	globfree(&found);
	return is_limited;
}

/*
 * An interruptible wait is told by what ends it, unless that goes unseen or is a futex. Where the
 * kernel cannot be preempted everywhere, the place at which a thread gave way is a cause too.
 */
static const char *switches_worth_a_chain(bool sees_all)
{
	if (!sees_all || !tracefs_has("events/syscalls/sys_enter_futex"))
		return "prev_pid != 0";
	if (is_preempt_rt())
		return "prev_state & 2";
	return "prev_state & 2 || (next_prio < 100 && prev_prio >= 100 && prev_pid != 0)";
}

static int record_each(struct instance *instance, const char *const *events)
{
	for (; *events; events++)
		if (instance_record(instance, *events))
			return -1;
	return 0;
}

/*
 * Only another CPU can hold a lock that a thread spins on. Outside PREEMPT_RT, a spin on a
 * semaphore has no event: the memory map's has its own, and for the others a tick shows the place.
 */
static int record_spins(struct instance *instance)
{
	static const char *const locks[] = { "lock:contention_begin", "lock:contention_end", NULL };
	static const char *const map[] = { "mmap_lock:mmap_lock_start_locking",
					   "mmap_lock:mmap_lock_acquire_returned", NULL };

	if (get_nprocs() == 1)
		return 0;
	if (record_each(instance, locks) || instance_record_chains(instance, *locks, SPINS))
		return -1;
	if (is_preempt_rt())
		return 0;
	return record_each(instance, map) ||
	       instance_record_chains(instance, "irq:irq_handler_entry",
				      "common_pid != 0 && name == \"arch_timer\"") ||
	       instance_record_chains(instance, "irq_vectors:local_timer_entry", "common_pid != 0");
}

int events_record(struct instance *instance, bool sees_all)
{
	if (record_each(instance, basic_events) || record_each(instance, further_events))
		return -1;
	/* Under PREEMPT_RT a softirq is some thread's own work, and never holds another up. */
	if (!is_preempt_rt() && record_each(instance, softirq_events))
		return -1;
	if (record_spins(instance))
		return -1;
	/* Only its timer shows a cgroup's limit at work on a busy CPU. */
	if (sees_all && has_cpu_limits() && instance_record(instance, "timer:hrtimer_expire_entry"))
		return -1;
	return instance_record_chains(instance, "sched:sched_switch",
				      switches_worth_a_chain(sees_all));
}
