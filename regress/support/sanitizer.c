/*
 * Linked into the connector by "make test-sanitized". The connector starts with an empty
 * environment, so ASAN_OPTIONS cannot tell it where the tests look for reports.
 */
#include <limits.h>
#include <sanitizer/common_interface_defs.h>
#include <stdio.h>
#include <sys/auxv.h>

__attribute__((constructor)) static void
report_beside_the_program(void)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s.reports/report", (const char *) getauxval(AT_EXECFN));
	__sanitizer_set_report_path(path);
}
