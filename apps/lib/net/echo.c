#include "echo.h"

#include <string.h>
#include <unistd.h>

#include "stop.h"

/* Padded, so that an answer is never longer than its question. */
static const char question[128] = "wcrt: where do you run?";

/* A process has one server. */
static struct {
	echo_backend *backend;
	int listener;
	sem_t ready;
} server;

static void *serve(void *unused)
{
	server.backend(server.listener, &server.ready);
	sem_post(&server.ready);
	return unused;
}

int echo_start_with(echo_backend *backend, struct address *address,
		    const struct placement *placement)
{
	pthread_t thread;

	server.backend = backend;
	server.listener = tcp_listen(address);
	sem_init(&server.ready, 0, 0);
	if (server.listener < 0 ||
	    rt_spawn(&thread, "netio_server", "server", placement, serve, NULL))
		return -1;
	pthread_detach(thread);
	rt_wait(&server.ready);
	return stopping() ? -1 : 0;
}

static int udp_socket(const struct address *address)
{
	int fd = socket(address->storage.ss_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	socket_set_timeout(fd, 250 * MS);
	return fd;
}

int echo_answer_questions(const struct address *address, const struct placement *placement)
{
	char heard[sizeof(question)], answer[sizeof(question)];
	int fd = udp_socket(address);

	if (bind(fd, (const struct sockaddr *)&address->storage, address->length))
		return stop_because("cannot listen on UDP %s: %m (choose a free port)",
				    address_format(address).text);
	snprintf(answer, sizeof(answer), "wcrt %s %d %.100s", rt_policy_name(placement->policy),
		 placement->priority, cpus_format(&placement->cpus).text);
	while (!stopping()) {
		struct address asker = { .length = sizeof(asker.storage) };
		struct sockaddr *name = (struct sockaddr *)&asker.storage;

		if (recvfrom(fd, heard, sizeof(heard), 0, name, &asker.length) == sizeof(heard) &&
		    !memcmp(heard, question, sizeof(heard)))
			sendto(fd, answer, strlen(answer), 0, name, asker.length);
	}
	return close(fd);
}

int echo_enrol_remote(const struct address *address)
{
	char answer[sizeof(question) + 1] = "", policy[16], cpus[104];
	struct address_text name = address_format(address);
	int fd = udp_socket(address), priority;
	bool answered = !connect(fd, (const struct sockaddr *)&address->storage, address->length) &&
			write(fd, question, sizeof(question)) > 0 &&
			read(fd, answer, sizeof(answer) - 1) > 0 &&
			sscanf(answer, "wcrt %15s %2d %100s", policy, &priority, cpus) == 3;

	close(fd);
	if (!answered)
		return rt_enrol_as(0, "server", NULL, name.text, "unknown", 0, "unknown");
	return rt_enrol_as(0, "server", NULL, name.text, policy, priority, cpus);
}
