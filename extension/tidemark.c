/* The library's entry point. It needs no place in shared_preload_libraries. */
#include "postgres.h"

#include "fmgr.h"
#include "miscadmin.h"
#include "utils/guc.h"

#include "base/config.h"
#include "bgworker/launch.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void);

void
_PG_init(void)
{
	config_define_settings();
	MarkGUCPrefixReserved("tidemark");
	if (process_shared_preload_libraries_in_progress && !IsBinaryUpgrade)
		launcher_register();
}
