#ifndef TIDEMARK_QUEUE_ENDPOINT_H
#define TIDEMARK_QUEUE_ENDPOINT_H

#include "queue/lane.h"

/* Posts one item. */
extern void endpoint_step(Lane *lane);

#endif
