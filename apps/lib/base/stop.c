#include "stop.h"

#include <err.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A long sleep looks up this often, since another thread may be the one that meets a reason. */
#define NAP_NS (250 * MS)

static atomic_flag claimed = ATOMIC_FLAG_INIT;
static const char *_Atomic reason;
static atomic_int reason_signal, interrupts;

int stop_because(const char *format, ...)
{
	static char text[4096 + 512];
	va_list args;

	if (atomic_flag_test_and_set(&claimed))
		return -1;
	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	reason = text;
	return -1;
}

void stop_forget(void)
{
	reason = NULL;
	atomic_flag_clear(&claimed);
}

bool stopping(void)
{
	return atomic_load_explicit(&reason, memory_order_relaxed);
}

const char *stop_reason(void)
{
	return reason;
}

/* One key or command can send several signals, as timeout does. */
static void count_interrupt(void)
{
	static _Atomic int64_t last_ns;
	int64_t now = now_ns();

	interrupts += now - atomic_exchange(&last_ns, now) > 100 * MS;
}

int stop_signal(void)
{
	return reason_signal;
}

int stop_interrupts(void)
{
	return interrupts;
}

static void on_signal(int number)
{
	if (number != SIGHUP)
		count_interrupt();
	if (atomic_flag_test_and_set(&claimed))
		return;
	reason_signal = number;
	if (number == SIGINT)
		reason = "interrupted by SIGINT";
	else if (number == SIGHUP)
		reason = "interrupted by a hang-up";
	else
		reason = "interrupted by SIGTERM";
}

void stop_on_signals(void)
{
	struct sigaction action = { .sa_handler = on_signal, .sa_flags = SA_RESTART };
	struct sigaction hang_up;

	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
	sigaction(SIGHUP, NULL, &hang_up);
	if (hang_up.sa_handler != SIG_IGN) /* as under nohup */
		sigaction(SIGHUP, &action, NULL);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
}

int stop_report(void)
{
	if (!stopping())
		return 0;
	warnx("%s", stop_reason());
	return reason_signal ? 128 + reason_signal : EXIT_TROUBLE;
}

void must(bool ok)
{
	if (ok)
		return;
	/* Other threads are still running, so exit handlers must not. */
	fflush(stdout);
	_exit(stop_report() ?: EXIT_TROUBLE);
}

bool sleep_until(int64_t when_ns)
{
	while (!stopping()) {
		int64_t now = now_ns();
		int64_t until = when_ns - now > 2 * NAP_NS ? now + NAP_NS : when_ns;
		struct timespec t = to_timespec(until);

		if (now >= when_ns)
			return true;
		if (!clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &t, NULL) && until == when_ns)
			return true;
	}
	return false;
}

void *allocate(size_t bytes)
{
	void *memory;

	if (posix_memalign(&memory, sysconf(_SC_PAGESIZE), bytes)) {
		stop_because("cannot allocate %zu bytes (ask for less, or raise ulimit -l)", bytes);
		return NULL;
	}
	/* Unlike memset, this cannot be turned into a calloc that touches nothing. */
	explicit_bzero(memory, bytes);
	return memory;
}
