/* One run at a time, and nothing left behind. */
#pragma once

/* Takes the lock, clears up after a killed script, and makes the scratch and run folders. */
int session_open(void);
void session_close(void);

/* Where the workload's file and the disk load go: a folder on the medium under test. */
const char *session_scratch(void);

/* Returns in a background process, whose output goes to a log in memory. */
int session_detach(void);

/* What another connection can do to a run. Each returns the exit status. */
int session_follow(const char *run);
int session_export(const char *run);
int session_stop(void);
