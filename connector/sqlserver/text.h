/* Between SQL Server's UTF-16 and UTF-8, without replacing anything in silence. */
#ifndef TIDEMARK_SQLSERVER_TEXT_H
#define TIDEMARK_SQLSERVER_TEXT_H

#include "../buffer.h"

/*
 * Converts as iconv() does, and returns 0 or the error number that it would set. A surrogate whose
 * other half is not at hand is written as three bytes, which text_add() joins or reports.
 */
extern int text_from_utf16(const unsigned char **in, size_t *in_left, unsigned char **out,
                           size_t *out_left);

/* Adds valid UTF-8. If something had to become U+FFFD, the mark of invalid text comes first. */
extern void text_add(Buffer *out, const unsigned char *text, size_t size);

/* Adds UTF-16LE. Returns false unless the text is valid UTF-8. */
extern bool text_add_utf16(Buffer *out, const unsigned char *text, size_t size);

#endif
