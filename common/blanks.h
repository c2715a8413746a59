/* White space in UTF-8, with the invisible kinds that come along from editors and web pages. */
#ifndef TIDEMARK_BLANKS_H
#define TIDEMARK_BLANKS_H

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

/* The bytes of the blank character that the text starts with, or 0. */
extern int blank_length(const char *text);

/* Cuts the blanks off the end, and returns what follows those at the start. */
extern char *blanks_trim(char *text);

#endif
