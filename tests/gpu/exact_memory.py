"""Import this before the GPU is used, and every array gets an allocation of its own size.

A pool rounds sizes up, which would hide a small overrun from compute-sanitizer and the stand-in.
"""

from pycuda import driver


class NoPool:
    held_blocks = 1

    def allocate(self, nbytes):
        memory = driver.mem_alloc(nbytes)
        driver.memset_d8(int(memory) + nbytes - 4, 0x7B, 4)  # an atomic reads a byte's whole word
        return memory


driver.DeviceMemoryPool = NoPool
