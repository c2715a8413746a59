/* What check_job finds, for any kind of job. */
#ifndef TIDEMARK_CHECK_H
#define TIDEMARK_CHECK_H

#include "nodes/pg_list.h"

typedef enum Severity
{
	SEVERITY_ERROR,
	SEVERITY_WARNING,
	SEVERITY_INFO
} Severity;

typedef struct Finding
{
	Severity severity;
	const char *message;
	const char *hint;
} Finding;

/* The hint may be NULL. */
extern void finding_add(List **findings, Severity severity, const char *message, const char *hint);

#endif
