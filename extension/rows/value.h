/* Between a field and a PostgreSQL value. */
#ifndef TIDEMARK_VALUE_H
#define TIDEMARK_VALUE_H

#include "fmgr.h"

#include "rows/row.h"

/*
 * PostgreSQL's binary forms follow client_encoding, and its text forms DateStyle and others. Decode
 * and encode between these two calls, so that the caller's settings change no value. The zone may
 * be NULL, to keep the session's. What xact_set() sets between them ends with them, as does all of
 * this on an error.
 */
extern int values_pin(const char *time_zone);
extern void values_unpin(int level);

/* Whether a type's binary form means the same on every server. */
extern bool type_is_portable(Oid type);

/* text, varchar and char, which share a binary form */
extern bool type_is_string(Oid type);

/* The precision is in a modifier's high half, and the signed scale in its low 11 bits. */
#define NUMERIC_TYPMOD(precision, scale) ((((precision) << 16) | (scale)) + VARHDRSZ)
#define TYPMOD_PRECISION(typmod) (((typmod) -VARHDRSZ) >> 16)
#define TYPMOD_SCALE(typmod) (((((typmod) -VARHDRSZ) & 0x7ff) ^ 1024) - 1024)

typedef struct Decoder
{
	FmgrInfo receive;
	Oid parameter;
	int32 typmod;
	StringInfoData buffer;
} Decoder;

extern void decoder_init(Decoder *decoder, Oid type, int32 typmod);
extern Datum decoder_read(Decoder *decoder, Field field);

/* In the database's encoding, or NULL. Pins the settings itself. */
extern char *field_to_text(Field field, Oid type);

#endif
