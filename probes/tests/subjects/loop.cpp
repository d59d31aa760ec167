// A 1 kHz control loop that knows nothing of wcrt. It prints each cycle's release, start and end.
// usage: loop CYCLES catch-up|skip|relative|throw [THREADS]
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <string>
#include <thread>
#include <unistd.h>
#include <vector>

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

namespace control
{
struct Cycle {
	Clock::time_point release, start, end;
};

class Loop
{
      public:
	bool throws = false;
	__attribute__((noipa)) void step(int number, Cycle &cycle);
	__attribute__((noipa)) void tune(int gain);
	__attribute__((noipa)) void tune(double gain);
};

// Every 250th cycle overruns by three and a half periods.
void Loop::step(int number, Cycle &cycle)
{
	cycle.start = Clock::now();
	if (number % 250 == 125)
		std::this_thread::sleep_for(3500us);
	while ((cycle.end = Clock::now()) < cycle.start + 20us)
		;
	if (throws)
		throw std::runtime_error("saturated");
}

void Loop::tune(int gain)
{
	throws = gain < 0;
}

void Loop::tune(double gain)
{
	throws = gain < 0;
}
} // namespace control

static long long ns(Clock::time_point time)
{
	return time.time_since_epoch() / 1ns;
}

static void sleep_until(Clock::time_point time)
{
	timespec until = { ns(time) / 1000000000, ns(time) % 1000000000 };

	clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, nullptr);
}

static void run(int count, const std::string &mode)
{
	std::vector<control::Cycle> cycles(count);
	control::Loop loop;
	auto release = Clock::now() + 5ms;

	loop.tune(mode == "throw" ? -1 : 1);
	for (int number = 0; number < count; number++) {
		sleep_until(cycles[number].release = release);
		try {
			loop.step(number, cycles[number]);
		} catch (const std::runtime_error &) {
		}
		release = (mode == "relative" ? Clock::now() : release) + 1ms;
		while (mode == "skip" && release < Clock::now())
			release += 1ms;
	}
	std::this_thread::sleep_for(200ms); // so that printing delays no other thread's cycles
	for (const auto &cycle : cycles)
		std::printf("cycle %d %lld %lld %lld\n", gettid(), ns(cycle.release),
			    ns(cycle.start), ns(cycle.end));
}

int main(int argc, char **argv)
{
	std::vector<std::thread> threads;

	for (int i = 0; i < (argc > 3 ? std::atoi(argv[3]) : 1); i++)
		threads.emplace_back(run, std::atoi(argv[1]), std::string(argv[2]));
	for (auto &thread : threads)
		thread.join();
}
