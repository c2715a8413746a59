/* Watermark values as people type them, and their time zones. */
#ifndef TIDEMARK_STAMP_H
#define TIDEMARK_STAMP_H

#include "rows/column.h"

/* Raise unless the text, which may be NULL, could be a watermark, or a zone. */
extern void stamp_validate(const char *text, const char *setting);
extern void stamp_validate_zone(const char *zone);

/* time_zone is watermark_timezone, or NULL. */
extern Mark stamp_from_user(const Column *watermark, const char *text, const char *time_zone,
                            const char *setting);

/* What upper_bound_query gave, which need not have the watermark's own type. */
extern Mark stamp_from_source(const MarkType *type, const char *text, Ticks utc_offset);

extern Ticks stamp_zone_offset(const char *time_zone, Ticks instant);

/* NULL for the beginning. */
extern char *stamp_text(const MarkType *type, Mark mark);

/* As a timestamptz reads it. */
extern char *stamp_instant_text(Ticks instant);

#endif
