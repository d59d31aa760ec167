/* The commands that have a file of their own. Each takes the words after its name. */
#pragma once

void lock_input(char **words);
void run_bound(char **words);
void wait_until_bound(char **words);
void follow_log(char **words);
void watch_board(char **words);
void prune_trace(char **words);
void name_symbols(char **words);
void run_without_symbols(char **words);
void print_switch_time(char **words);
