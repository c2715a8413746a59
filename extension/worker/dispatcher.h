/* The one worker of each database that starts the others. It exits when nothing is pending. */
#ifndef TIDEMARK_DISPATCHER_H
#define TIDEMARK_DISPATCHER_H

/* Has the dispatcher look at the tables, and starts it if need be. False if no process is free. */
extern bool dispatcher_wake(void);

/* The same once this transaction has committed, and not at all if it rolls back. */
extern void dispatcher_wake_at_commit(void);

#endif
