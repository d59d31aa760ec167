// A loop that records itself with libwcrt. usage: timed OUT CYCLES THREADS [PHASE]...
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <thread>
#include <unistd.h>
#include <vector>
#include <wcrt.h>

// The library has functions of these names too.
extern "C" void allocate()
{
}

extern "C" void stopping()
{
}

static const int64_t period_ns = 1000000;

// Its second phase takes 3 ms in cycle 5, and cycle 9 fails.
static void run(int cycles)
{
	wcrt_task *task = wcrt_add_task();
	int64_t release_ns = wcrt_now();

	for (int number = 0; number < cycles; number++) {
		release_ns += period_ns;
		timespec release = { release_ns / 1000000000, release_ns % 1000000000 };

		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &release, nullptr);
		wcrt_begin(task, release_ns);
		wcrt_mark(task);
		if (number == 5)
			usleep(3000);
		number == 9 ? wcrt_fail(task) : wcrt_end(task);
	}
}

// Only the recorder's thread could take this signal, and its default action would end us.
static bool signals_stay_ours()
{
	sigset_t ours;
	int taken;

	sigemptyset(&ours);
	sigaddset(&ours, SIGUSR1);
	pthread_sigmask(SIG_BLOCK, &ours, nullptr);
	kill(getpid(), SIGUSR1);
	return !sigwait(&ours, &taken);
}

int main(int argc, char **argv)
{
	std::vector<std::thread> threads;
	wcrt_config config = {};

	config.out = *argv[1] ? argv[1] : nullptr;
	config.period_ns = period_ns;
	for (int i = 4; i < argc; i++)
		config.phases[i - 4] = argv[i];
	if (wcrt_start(&config))
		std::printf("not recording: %s\n", wcrt_error());
	if (chdir("/") || !signals_stay_ours())
		return 1;
	for (int i = 0; i < std::atoi(argv[3]); i++)
		threads.emplace_back(run, std::atoi(argv[2]));
	for (auto &thread : threads)
		thread.join();
	std::printf("finished: %d\n", wcrt_finish());
}
