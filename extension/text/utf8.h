/* Between the database's encoding and UTF-8, which is what leaves and enters this process. */
#ifndef TIDEMARK_UTF8_H
#define TIDEMARK_UTF8_H

/* May return the text itself. Takes NULL. */
extern char *to_utf8(const char *text);

/* Always a copy, with a terminator. */
extern char *from_utf8(const char *text, size_t size);

#endif
