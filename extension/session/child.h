/* The connector as a process: starting it, moving bytes to and from it, and reaping it. */
#ifndef TIDEMARK_CHILD_H
#define TIDEMARK_CHILD_H

#include "lib/ilist.h"

#define CONNECTOR_NAME "tidemark-connector"

typedef struct Child
{
	pid_t pid; /* 0 once it is reaped */
	int socket;
	int exit_status;
	dlist_node node;
} Child;

typedef enum Transfer
{
	TRANSFER_DONE,
	TRANSFER_TIMED_OUT,
	TRANSFER_HUNG_UP
} Transfer;

/* The Child must stay where it is until it is stopped, which the backend's exit also does. */
extern void child_start(Child *child);

/* Never raises, and takes a second at most. Does nothing to a child that is not running. */
extern void child_stop(Child *child);

/* The timeout is for each silence, and 0 is none. A cancel stops the child, and is raised. */
extern Transfer child_read(Child *child, void *bytes, size_t size, int timeout_ms);
extern Transfer child_write(Child *child, const void *bytes, size_t size, int timeout_ms);

#endif
