/* Server settings that govern runs, workers and alerts. */
#ifndef TIDEMARK_CONFIG_H
#define TIDEMARK_CONFIG_H

#define MOST_POLLERS 64

extern int config_max_workers;
extern int config_max_pollers;
extern int config_retry_delay_ms;
extern int config_alert_reminder_s;
extern int config_keep_history_s;

/* The timeouts of connections whose URL sets none. 0 waits for ever. */
extern int config_connect_timeout_ms;
extern int config_io_timeout_ms;
extern int config_lock_timeout_ms;

/* Define the settings. Called from _PG_init(). */
extern void config_define_settings(void);

/*
 * Return the pause after that many failures: tidemark.retry_delay, doubled each time up to a cap.
 */
extern long config_backoff_ms(int failures);

#endif
