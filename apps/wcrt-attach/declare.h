/* The probes of a script's --probe. They are found as those of --function are, and as safely. */
#pragma once

/*
 * The words are a group, a process's id or an empty word, a program, and functions. Declares an
 * entry and a return probe for each in that group, and prints them as members of probe.json's
 * `functions`. With an empty group it only looks for them. Returns the exit status.
 */
int declare_probes(char **words);
