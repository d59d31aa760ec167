/* Brings home the samples of a run that was killed. The next probe script would do it too. */
#include <stdio.h>
#include <string.h>

#include "folder.h"
#include "stop.h"

int main(int argc, char **argv)
{
	if (argc == 3 && !strcmp(argv[1], "recover")) {
		folder_recover(argv[2]);
		return stop_report();
	}
	if (argc == 2 && !strcmp(argv[1], "--version"))
		return puts(WCRT_VERSION) < 0;
	puts("usage: wcrt-tool recover RUN\nMoves a killed run's spool into its folder.");
	return argc == 2 && !strcmp(argv[1], "--help") ? 0 : EXIT_TROUBLE;
}
