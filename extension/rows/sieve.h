/* Finds the rows that make a batch fail, by halving it until each stands alone. */
#ifndef TIDEMARK_SIEVE_H
#define TIDEMARK_SIEVE_H

#include "rows/batch.h"

typedef struct Sieve
{
	/* Takes all of the rows and returns NULL, or takes none and returns why. */
	ErrorData *(*attempt)(void *argument, Batch *rows);
	void (*refuse)(void *argument, Batch *row, const ErrorData *error);
	void *argument;
	bool blames_raise; /* a trigger's RAISE is a row's fault too */
} Sieve;

/* For a batch whose attempt has failed. Raises any error that is no row's fault. */
extern void sieve_sift(const Sieve *sieve, Batch *batch, ErrorData *error);

#endif
