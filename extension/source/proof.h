/* Which tables a source's rows come from, and whether its list of writers covers them. */
#ifndef TIDEMARK_PROOF_H
#define TIDEMARK_PROOF_H

#include "source/source.h"

/* Sets origins, stamped and doubt, for a source that has its watermark and its facts. */
extern void source_weigh_proof(Source *source);

#endif
