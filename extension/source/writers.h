/* Lists what may yet commit rows below the bound that a run has just read. */
#ifndef TIDEMARK_WRITERS_H
#define TIDEMARK_WRITERS_H

#include "source/source.h"

/*
 * Returns Writers, and sets the survey's horizons. Those that have no floor yet are given a moment
 * to end, since each one that stays costs a second read.
 */
extern List *source_list_writers(Source *source, const Progress *known, Survey *survey);

/* Sets the name, cut to fit. */
extern void writer_set_name(Writer *writer, const char *name);

#endif
