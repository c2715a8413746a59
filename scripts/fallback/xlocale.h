/*
 * A PostgreSQL 18 that was built on an old glibc, as conda-forge's is, includes this header.
 * glibc 2.26 folded it into locale.h.
 */
#include <locale.h>
