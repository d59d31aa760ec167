// Exceptions through functions whose names do not show C++. Every second call throws.
#include <cstdio>
#include <stdexcept>
#include <unistd.h>

extern "C" __attribute__((noipa)) int step(int number)
{
	if (number % 2)
		throw std::runtime_error("saturated");
	return usleep(100) + number;
}

extern "C" __attribute__((noipa)) int hand_over(int number)
{
	return step(number + 2);
}

int main()
{
	int caught = 0;

	for (int number = 0; number < 11; number++) {
		try {
			hand_over(number);
		} catch (const std::runtime_error &) {
			caught++;
		}
	}
	std::printf("caught %d\n", caught);
}
