// What passes between the stand-in driver and a kernel that was compiled for the host.
#pragma once
#include <functional>
#include <vector>

struct Launch {
    unsigned grid, block;
    const char* buffer;
    size_t size;
    std::vector<const void*> pointers;  // filled in by the kernel, for the driver to check
    std::function<void()> run;          // left empty if the buffer does not fit the parameters
};
