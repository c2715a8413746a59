#include "postgres.h"

#include "utils/guc.h"

#include "connection/settings.h"

#define DEFAULT_CONNECT_TIMEOUT (15 * 1000)
#define DEFAULT_IO_TIMEOUT (15 * 60 * 1000)
#define DEFAULT_LOCK_TIMEOUT (60 * 1000)

/* Still fits an int when rounded up to seconds. */
#define MAX_TIMEOUT 2000000000

int connection_connect_timeout = DEFAULT_CONNECT_TIMEOUT;
int connection_io_timeout = DEFAULT_IO_TIMEOUT;
int connection_lock_timeout = DEFAULT_LOCK_TIMEOUT;

static void
define_timeout(const char *name, const char *description, int *variable, int initial)
{
	DefineCustomIntVariable(name, description, "A connection's URL overrides it. 0 waits for ever.",
	                        variable, initial, 0, MAX_TIMEOUT, PGC_USERSET, GUC_UNIT_MS, NULL, NULL,
	                        NULL);
}

void
connection_define_settings(void)
{
	define_timeout("tidemark.connect_timeout", "Time allowed to connect and log in to a server.",
	               &connection_connect_timeout, DEFAULT_CONNECT_TIMEOUT);

	/* Long, since a server that sorts a large table is as silent as a link that froze. */
	define_timeout("tidemark.io_timeout", "Time that a server may stay silent during a statement.",
	               &connection_io_timeout, DEFAULT_IO_TIMEOUT);
	define_timeout("tidemark.lock_timeout", "Time that a remote statement may wait for a lock.",
	               &connection_lock_timeout, DEFAULT_LOCK_TIMEOUT);
}
