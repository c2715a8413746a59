/* The timeouts of connections whose URL sets none, in milliseconds; 0 waits for ever. */
#ifndef TIDEMARK_CONNECTION_SETTINGS_H
#define TIDEMARK_CONNECTION_SETTINGS_H

extern int connection_connect_timeout;
extern int connection_io_timeout;
extern int connection_lock_timeout;

/* Call from _PG_init. */
extern void connection_define_settings(void);

#endif
