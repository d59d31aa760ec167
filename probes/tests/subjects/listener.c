/* Prints the kernel's own timestamp of each edge on a GPIO line. usage: listener EDGES */
#include <fcntl.h>
#include <linux/gpio.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define POWER_BUTTON 3 /* on QEMU's virt board */

int main(int argc, char **argv)
{
	struct gpio_v2_line_request line = {
		.offsets = { POWER_BUTTON },
		.num_lines = 1,
		.config.flags = GPIO_V2_LINE_FLAG_INPUT | GPIO_V2_LINE_FLAG_EDGE_RISING |
				GPIO_V2_LINE_FLAG_EDGE_FALLING,
	};
	struct gpio_v2_line_event edge = { 0 };

	if (argc < 2 || ioctl(open("/dev/gpiochip0", O_RDONLY), GPIO_V2_GET_LINE_IOCTL, &line)) {
		perror("/dev/gpiochip0");
		return 1;
	}
	close(creat("/tmp/listening", 0666));
	for (int left = atoi(argv[1]); left-- && read(line.fd, &edge, sizeof(edge)) > 0;)
		printf("edge %llu\n", edge.timestamp_ns);
	return 0;
}
