#include "postgres.h"

#include <limits.h>

#include "datatype/timestamp.h"
#include "utils/guc.h"

#include "base/config.h"

#define MAX_BACKOFF_MS (5 * SECS_PER_MINUTE * 1000)

/* Low enough to fit an int even after it is rounded up to whole seconds. */
#define MAX_TIMEOUT 2000000000

/*
 * The default fits PostgreSQL's default of eight worker processes. The launchers of logical
 * replication and pg_cron take two, and our dispatcher and alert sender take two more. Three for
 * runs leaves one for pg_cron's own jobs.
 */
int config_max_workers = 3;
int config_max_pollers = 4;
int config_retry_delay_ms = 1000;
int config_alert_reminder_s = 6 * SECS_PER_HOUR;
int config_keep_history_s = 30 * SECS_PER_DAY;
int config_connect_timeout_ms = 15 * 1000;
int config_io_timeout_ms = 15 * 60 * 1000;
int config_lock_timeout_ms = 60 * 1000;

/* Define a timeout whose default is the variable's initial value. */
static void
define_timeout(const char *name, const char *description, int *variable)
{
	DefineCustomIntVariable(name, description, "A connection's URL overrides it. 0 waits for ever.",
	                        variable, *variable, 0, MAX_TIMEOUT, PGC_USERSET, GUC_UNIT_MS, NULL,
	                        NULL, NULL);
}

void
config_define_settings(void)
{
	DefineCustomIntVariable(
	    "tidemark.max_workers", "Runs that execute in the background at once, in each database.",
	    NULL, &config_max_workers, config_max_workers, 1, 1024, PGC_SUSET, 0, NULL, NULL, NULL);
	DefineCustomIntVariable("tidemark.max_pollers",
	                        "Processes that serve the jobs with a poll_interval, in each database.",
	                        NULL, &config_max_pollers, config_max_pollers, 1, MOST_POLLERS,
	                        PGC_SUSET, 0, NULL, NULL, NULL);
	DefineCustomIntVariable(
	    "tidemark.retry_delay", "The pause before the first retry of a run or an alert.",
	    "It doubles with each retry, up to five minutes.", &config_retry_delay_ms,
	    config_retry_delay_ms, 1, MAX_BACKOFF_MS, PGC_USERSET, GUC_UNIT_MS, NULL, NULL, NULL);
	DefineCustomIntVariable("tidemark.alert_reminder",
	                        "How long a job keeps failing before it is reported again.", NULL,
	                        &config_alert_reminder_s, config_alert_reminder_s, 1, INT_MAX,
	                        PGC_USERSET, GUC_UNIT_S, NULL, NULL, NULL);
	DefineCustomIntVariable("tidemark.keep_history", "How long finished runs and alerts are kept.",
	                        "-1 keeps them for good.", &config_keep_history_s,
	                        config_keep_history_s, -1, INT_MAX, PGC_SUSET, GUC_UNIT_S, NULL, NULL,
	                        NULL);

	define_timeout("tidemark.connect_timeout", "Time allowed to connect and log in to a server.",
	               &config_connect_timeout_ms);

	/* This default is long, since a server that sorts a large table sends nothing meanwhile. */
	define_timeout("tidemark.io_timeout", "Time that a server may stay silent during a statement.",
	               &config_io_timeout_ms);
	define_timeout("tidemark.lock_timeout", "Time that a remote statement may wait for a lock.",
	               &config_lock_timeout_ms);
}

long
config_backoff_ms(int failures)
{
	int64 delay = (int64) config_retry_delay_ms << Min(failures - 1, 20);

	return (long) Min(delay, MAX_BACKOFF_MS);
}
