/* Streams one range of a source, and cuts it into batches. */
#ifndef TIDEMARK_READER_H
#define TIDEMARK_READER_H

#include "rows/batch.h"
#include "source/source.h"

typedef struct BatchLimit
{
	int64 rows;
	int64 bytes;
	int milliseconds; /* 0 for none */
} BatchLimit;

typedef struct Reader Reader;

/* Rows start with the fields of the source's columns. The source takes no other call meanwhile. */
extern Reader *reader_open(Source *source, const Range *range, const List *order);

/* A batch goes past its limit rather than part rows that are equal in the order. */
extern Batch *reader_next(Reader *reader, BatchLimit limit);

/* Whether the source has confirmed that the latest batch was the last. */
extern bool reader_finished(const Reader *reader);

/* The number of fields in its rows. */
extern int reader_width(const Reader *reader);

/* Of the scan's row, if the range had grades. */
extern int reader_grade(const BatchScan *scan);

/* The order's values in the latest batch's last row, as text. */
extern List *reader_last_values(const Reader *reader);

/* Names a row of a batch, as "id = 7", by those of the columns that were read. */
extern char *reader_describe_row(const Reader *reader, const List *columns, const Field *fields);

/* The same, for a row of just these columns. */
extern char *describe_fields(const List *columns, const Field *fields);

#endif
