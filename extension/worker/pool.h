/* Gives each queued run a worker, oldest first, and ends the runs whose process is gone. */
#ifndef TIDEMARK_POOL_H
#define TIDEMARK_POOL_H

#include "worker/duty.h"

extern const Duty pool_duty;

#endif
