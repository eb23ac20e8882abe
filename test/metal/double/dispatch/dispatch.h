// All that torch's MPSStream.h takes from libdispatch.
#pragma once

typedef void* dispatch_queue_t;
