/* The commands that have a file of their own. Each takes the words after its name. */
#pragma once

void prune_trace(char **words);
void name_symbols(char **words);
void run_without_symbols(char **words);
void print_switch_time(char **words);
