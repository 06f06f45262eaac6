// Buffers from each of CUDA's allocators, through the driver's API.
#pragma once

#include "gtest/support/request.h"

#include <cuda.h>

namespace test
{

enum class Memory {
    heap,
    pinned,
    plain,
    async,
    managed,
    mapped, // virtual memory over two handles
};

constexpr Memory memories[] = {Memory::heap,  Memory::pinned,  Memory::plain,
                               Memory::async, Memory::managed, Memory::mapped};
constexpr Memory gpu_memories[] = {Memory::plain, Memory::async, Memory::managed, Memory::mapped};

const char *name_of(Memory memory);

void require_cuda(CUresult result, const char *call);
#define CUDA(call) test::require_cuda(call, #call)

// These initialise the driver.
int gpu_count();
CUcontext primary_context(int gpu);
CUcontext make_own_context(); // and makes it current

// No context is current outside one of these, as in a program's communication thread.
struct Current {
    explicit Current(CUcontext context);
    Current(const Current &) = delete;
    ~Current();
};

// Blank at first. It lies inside its allocation, and if that has two handles, across both.
class Buffer
{
  public:
    Buffer(Memory memory, size_t size, int gpu = 0, CUcontext context = nullptr);
    Buffer(Memory memory, const Bytes &content, int gpu = 0);
    Buffer(const Buffer &) = delete;
    ~Buffer();

    operator Data() const
    {
        return part(0, size);
    }
    Data part(size_t offset, size_t length) const
    {
        return {data + offset, length};
    }
    uint64_t address(size_t offset = 0) const
    {
        return reinterpret_cast<uintptr_t>(data + offset);
    }

    void fill(const Bytes &bytes, size_t offset = 0) const;
    // Fails if the bytes on either side have changed.
    Bytes content() const;

    // Puts other memory behind the second half of a mapped buffer's range.
    void replace_second_handle() const;

    uint8_t *data = nullptr;
    const size_t size;

  private:
    static constexpr size_t margin = 72;

    void allocate_mapped(size_t length);
    void map_handle(CUdeviceptr at) const;
    void copy(void *to, const void *from, size_t length) const;

    Memory memory_;
    int gpu_;
    CUcontext context_ = nullptr;
    CUdeviceptr start_ = 0;
    size_t half_ = 0;
    Bytes heap_;
};

} // namespace test
