// MPS's one stream, and how the CPU takes turns with it on the buffers that they share.
#pragma once

namespace mpsx::gpu::metal {

// Call it on the queue, before adding work. torch does not look at how a command buffer ended, so
// a fault or a timeout would pass for a result.
void watch_for_failure();
// Raises once for each failure. It does not wait.
void raise_failure();

// Call it before the CPU touches any buffer: even a new one may be a freed one that is still in
// use. With no work pending, it does not reach the GPU.
void wait_for_gpu();

// Where the CPU finds the contents of one of MPS's buffers.
char* contents(const void* buffer);

}  // namespace mpsx::gpu::metal
