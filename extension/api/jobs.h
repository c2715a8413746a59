/* Storing a job's definition, with all of its checks, for the current user. */
#ifndef TIDEMARK_API_JOBS_H
#define TIDEMARK_API_JOBS_H

#include "catalog/settings.h"
#include "job/kind.h"

/* Create a job from settings that include its name. With replaces, one that exists takes them. */
extern void job_define(const char *name, const JobKind *kind, const Settings *settings,
                       bool replaces);

#endif
