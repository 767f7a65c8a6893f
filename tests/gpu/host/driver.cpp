// A stand-in libcuda: two "devices" whose memory is host memory and whose kernels are host code.
//
// It is as strict as CUDA allows. Work on a stream runs only when something waits for it, so a
// missing dependency gives a wrong result. New memory holds garbage and ends at a guard page.
// A kernel may be given only memory of the current context. A copy from pageable memory waits for
// its stream, and one from page-locked memory reads it only when its turn comes.
#include <cuda.h>
#include <dlfcn.h>
#include <elf.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "launch.h"

using Clock = std::chrono::steady_clock;

struct CUstream_st {
    std::deque<std::function<void()>> queue;
    size_t submitted = 0, started = 0;

    void submit(std::function<void()> work) { queue.push_back(work), ++submitted; }
    void run_until(size_t count) {
        while (started < count) {
            auto work = std::move(queue.front());
            queue.pop_front(), ++started;
            work();
        }
    }
    void finish() { run_until(submitted); }
};
struct CUctx_st {
    int device;
    std::deque<CUstream_st> streams{1};  // the first is the default stream
};
struct CUevent_st {
    CUstream stream = nullptr;
    size_t position = 0;
    std::shared_ptr<Clock::time_point> time = std::make_shared<Clock::time_point>();
};
struct CUmod_st { CUcontext context; void* library; };
struct CUfunc_st { CUcontext context; void (*unpack)(Launch&); };

namespace {

constexpr char GARBAGE = 0x7b;
constexpr size_t PAGE = 4096, MEMORY = size_t(16) << 30;
struct Allocation { size_t size; CUcontext context; char* pages; size_t mapped; };

// Never destroyed: Python frees device memory after static destructors have run.
auto& mutex = *new std::mutex;
auto& allocations = *new std::map<CUdeviceptr, Allocation>;
auto& page_locked = *new std::map<const char*, size_t>;
CUcontext primary[] = {new CUctx_st{0}, new CUctx_st{1}};
thread_local CUcontext stack[64];
thread_local int depth;
pid_t owner;
size_t synchronisations, allocation_count, upload_count;
bool shares_host_memory;

CUcontext current() { return depth ? stack[depth - 1] : nullptr; }

CUstream resolve(CUstream stream) {
    return (uintptr_t)stream <= (uintptr_t)CU_STREAM_PER_THREAD ? &current()->streams[0] : stream;
}

const Allocation* holder(CUdeviceptr pointer, size_t size = 0) {
    auto after = allocations.upper_bound(pointer);
    if (after == allocations.begin()) return nullptr;
    auto& [start, allocation] = *--after;
    return pointer + size <= start + allocation.size ? &allocation : nullptr;
}

bool reaches(CUdeviceptr pointer, size_t size) { return shares_host_memory || holder(pointer, size); }

bool is_page_locked(const char* pointer) {
    auto after = page_locked.upper_bound(pointer);
    return after != page_locked.begin() && (--after, pointer < after->first + after->second);
}

void submit(CUstream stream, std::function<void()> work) {
    resolve(stream)->submit(work);
    if (shares_host_memory) resolve(stream)->finish();
}

void wait_for(CUstream stream) { ++synchronisations, resolve(stream)->finish(); }

void wait_for_context() {
    for (auto& stream : current()->streams) wait_for(&stream);
}

}  // namespace

#define DONE return CUDA_SUCCESS
#define REQUIRE(condition, error) if (!(condition)) return CUDA_ERROR_##error
#define IN_CONTEXT                                 \
    REQUIRE(owner == getpid(), NOT_INITIALIZED); \
    REQUIRE(current(), INVALID_CONTEXT);         \
    std::lock_guard<std::mutex> lock(mutex)

// For the tests: how often the host has waited for the device, asked for memory and uploaded.
extern "C" size_t stand_in_synchronisations() { return synchronisations; }
extern "C" size_t stand_in_allocations() { return allocation_count; }
extern "C" size_t stand_in_uploads() { return upload_count; }

// Lets PyTorch's CPU tensors play CUDA tensors: any address will do, and work is done at once.
extern "C" void stand_in_share_host_memory(bool share) { shares_host_memory = share; }

// Devices

CUresult cuInit(unsigned) {
    const char* visible = getenv("CUDA_VISIBLE_DEVICES");
    REQUIRE(!visible || *visible, NO_DEVICE);
    if (!owner) owner = getpid();
    REQUIRE(owner == getpid(), NOT_INITIALIZED);
    DONE;
}
CUresult cuGetErrorString(CUresult error, const char** text) {
    *text = strdup(("stand-in driver error " + std::to_string(error)).c_str());
    DONE;
}
CUresult cuDriverGetVersion(int* version) { *version = CUDA_VERSION; DONE; }
CUresult cuDeviceGetCount(int* count) { *count = 2; DONE; }
CUresult cuDeviceGet(CUdevice* device, int ordinal) {
    REQUIRE(ordinal == 0 || ordinal == 1, INVALID_DEVICE);
    *device = ordinal;
    DONE;
}
CUresult cuDeviceGetName(char* name, int size, CUdevice) {
    strncpy(name, "host stand-in, not a GPU", size);
    DONE;
}
CUresult cuDeviceTotalMem(size_t* bytes, CUdevice) { *bytes = MEMORY; DONE; }
CUresult cuDeviceComputeCapability(int* major, int* minor, CUdevice) { *major = 9, *minor = 0; DONE; }
CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice) {
    // One multiprocessor keeps grids small, so that grid-stride loops go round.
    *value = attribute == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT ? 1 : 32;
    DONE;
}

// Contexts

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) { *context = primary[device]; DONE; }
CUresult cuDevicePrimaryCtxRelease(CUdevice) { DONE; }
CUresult cuCtxPushCurrent(CUcontext context) {
    REQUIRE(owner == getpid(), NOT_INITIALIZED);
    REQUIRE(depth < 64, INVALID_VALUE);
    stack[depth++] = context;
    DONE;
}
CUresult cuCtxPopCurrent(CUcontext* context) { IN_CONTEXT; *context = stack[--depth]; DONE; }
CUresult cuCtxGetCurrent(CUcontext* context) { *context = current(); DONE; }
CUresult cuCtxSetCurrent(CUcontext context) {
    if (depth) --depth;
    return context ? cuCtxPushCurrent(context) : CUDA_SUCCESS;
}
CUresult cuCtxCreate(CUcontext* context, CUctxCreateParams*, unsigned, CUdevice device) {
    return cuCtxPushCurrent(*context = new CUctx_st{device});
}
CUresult cuCtxDetach(CUcontext) { IN_CONTEXT; --depth; DONE; }
CUresult cuCtxGetDevice(CUdevice* device) { IN_CONTEXT; *device = current()->device; DONE; }
CUresult cuCtxSynchronize() { IN_CONTEXT; wait_for_context(); DONE; }

// Memory

CUresult cuMemAlloc(CUdeviceptr* pointer, size_t size) {
    IN_CONTEXT;
    REQUIRE(size, INVALID_VALUE);
    REQUIRE(size <= MEMORY, OUT_OF_MEMORY);
    const size_t padded = (size + 15) / 16 * 16, usable = (size + PAGE - 1) / PAGE * PAGE;
    auto pages = (char*)mmap(nullptr, usable + PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(pages != MAP_FAILED, OUT_OF_MEMORY);
    std::memset(pages, GARBAGE, usable);
    mprotect(pages + usable, PAGE, PROT_NONE);
    *pointer = CUdeviceptr(pages + usable - padded);
    allocations[*pointer] = {size, current(), pages, usable + PAGE};
    ++allocation_count;
    DONE;
}
CUresult cuMemFree(CUdeviceptr pointer) {
    IN_CONTEXT;
    REQUIRE(allocations.count(pointer), INVALID_VALUE);
    wait_for_context();
    // Alignment leaves a few bytes before the guard page.
    const char *end = (char*)pointer + allocations[pointer].size, *guard = end + -uintptr_t(end) % 16;
    if (std::count(end, guard, GARBAGE) != guard - end) {
        fputs("stand-in driver: something wrote past the end of an allocation\n", stderr);
        abort();
    }
    munmap(allocations[pointer].pages, allocations[pointer].mapped);
    allocations.erase(pointer);
    DONE;
}
CUresult cuMemHostAlloc(void** pointer, size_t size, unsigned) {
    IN_CONTEXT;
    page_locked[(char*)(*pointer = malloc(size))] = size;
    DONE;
}
CUresult cuMemFreeHost(void* pointer) {
    IN_CONTEXT;
    REQUIRE(page_locked.erase((char*)pointer), INVALID_VALUE);
    wait_for_context();
    free(pointer);
    DONE;
}
CUresult cuPointerGetAttribute(void* value, CUpointer_attribute attribute, CUdeviceptr pointer) {
    std::lock_guard<std::mutex> lock(mutex);
    const Allocation* allocation = holder(pointer);
    REQUIRE(allocation, INVALID_VALUE);
    if (attribute == CU_POINTER_ATTRIBUTE_CONTEXT) *(CUcontext*)value = allocation->context;
    else if (attribute == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL) *(int*)value = allocation->context->device;
    else return CUDA_ERROR_NOT_SUPPORTED;
    DONE;
}
CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t size, CUstream stream) {
    IN_CONTEXT;
    REQUIRE(reaches(to, size), INVALID_VALUE);
    ++upload_count;
    submit(stream, [=] { std::memcpy((void*)to, from, size); });
    if (!is_page_locked((const char*)from)) wait_for(stream);
    DONE;
}
CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
    IN_CONTEXT;
    REQUIRE(reaches(to, size) && reaches(from, size), INVALID_VALUE);
    submit(stream, [=] { std::memcpy((void*)to, (void*)from, size); });
    DONE;
}
CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char byte, size_t size, CUstream stream) {
    IN_CONTEXT;
    REQUIRE(reaches(to, size), INVALID_VALUE);
    submit(stream, [=] { std::memset((void*)to, byte, size); });
    DONE;
}
CUresult cuMemcpyHtoD(CUdeviceptr to, const void* from, size_t size) {
    const CUresult result = cuMemcpyHtoDAsync(to, from, size, nullptr);
    return result ? result : cuStreamSynchronize(nullptr);
}
CUresult cuMemcpyDtoH(void* to, CUdeviceptr from, size_t size) {
    IN_CONTEXT;
    REQUIRE(reaches(from, size), INVALID_VALUE);
    wait_for(nullptr);
    std::memcpy(to, (void*)from, size);
    DONE;
}
CUresult cuMemcpyDtoD(CUdeviceptr to, CUdeviceptr from, size_t size) {
    return cuMemcpyDtoDAsync(to, from, size, nullptr);
}
CUresult cuMemsetD8(CUdeviceptr to, unsigned char byte, size_t size) {
    return cuMemsetD8Async(to, byte, size, nullptr);
}

// Streams, all of them non-blocking, and events

CUresult cuStreamCreate(CUstream* stream, unsigned) { IN_CONTEXT; *stream = &current()->streams.emplace_back(); DONE; }
CUresult cuStreamDestroy(CUstream) { DONE; }
CUresult cuStreamSynchronize(CUstream stream) { IN_CONTEXT; wait_for(stream); DONE; }
CUresult cuStreamQuery(CUstream stream) { IN_CONTEXT; REQUIRE(resolve(stream)->queue.empty(), NOT_READY); DONE; }
CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned) {
    IN_CONTEXT;
    if (event->stream) resolve(stream)->submit([other = event->stream, position = event->position] {
        other->run_until(position);
    });
    DONE;
}
CUresult cuEventCreate(CUevent* event, unsigned) { IN_CONTEXT; *event = new CUevent_st; DONE; }
CUresult cuEventDestroy(CUevent event) { delete event; DONE; }
CUresult cuEventRecord(CUevent event, CUstream stream) {
    IN_CONTEXT;
    event->stream = resolve(stream);
    event->stream->submit([time = event->time] { *time = Clock::now(); });
    event->position = event->stream->submitted;
    DONE;
}
CUresult cuEventSynchronize(CUevent event) {
    IN_CONTEXT;
    ++synchronisations;
    if (event->stream) event->stream->run_until(event->position);
    DONE;
}
CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent stop) {
    IN_CONTEXT;
    REQUIRE(stop->stream && stop->stream->started >= stop->position, NOT_READY);
    *milliseconds = std::chrono::duration<float, std::milli>(*stop->time - *start->time).count();
    DONE;
}

// Kernels

CUresult cuModuleLoadDataEx(CUmodule* module, const void* image, unsigned count, CUjit_option* options, void** values) {
    IN_CONTEXT;
    for (unsigned i = 0; i < count; ++i)
        if (options[i] == CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES || options[i] == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES)
            values[i] = nullptr;
    auto header = (const Elf64_Ehdr*)image;
    const ssize_t size = header->e_shoff + header->e_shnum * header->e_shentsize;
    const int file = memfd_create("kernels", MFD_CLOEXEC);  // stays open: dlopen goes by the path
    REQUIRE(write(file, image, size) == size, OUT_OF_MEMORY);
    void* library = dlopen(("/proc/self/fd/" + std::to_string(file)).c_str(), RTLD_NOW);
    REQUIRE(library, INVALID_IMAGE);
    *module = new CUmod_st{current(), library};
    DONE;
}
CUresult cuModuleUnload(CUmodule) { IN_CONTEXT; DONE; }
CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
    void* unpack = dlsym(module->library, (std::string("host_") + name).c_str());
    REQUIRE(unpack, NOT_FOUND);
    *function = new CUfunc_st{module->context, (void (*)(Launch&))unpack};
    DONE;
}
CUresult cuFuncSetBlockShape(CUfunction, int, int, int) { DONE; }
CUresult cuLaunchKernel(CUfunction function, unsigned grid, unsigned grid_y, unsigned grid_z, unsigned block,
                        unsigned block_y, unsigned block_z, unsigned shared, CUstream stream, void**, void** extra) {
    IN_CONTEXT;
    REQUIRE(function->context == current(), INVALID_HANDLE);
    REQUIRE(grid && block && block <= 1024, INVALID_VALUE);
    REQUIRE(grid_y * grid_z * block_y * block_z == 1 && block % 2 == 0 && !shared, NOT_SUPPORTED);
    Launch launch{grid, block, (const char*)extra[1], *(size_t*)extra[3]};
    function->unpack(launch);
    REQUIRE(launch.run, LAUNCH_OUT_OF_RESOURCES);
    for (const void* pointer : launch.pointers) {
        const Allocation* allocation = holder(CUdeviceptr(pointer));
        REQUIRE(allocation ? allocation->context == current() : !pointer || shares_host_memory, ILLEGAL_ADDRESS);
    }
    submit(stream, launch.run);
    DONE;
}
