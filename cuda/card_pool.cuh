/* In this module a pool hands out consecutive places in the card's memory, so the library's own
 * functions can lay out their arrays there. They never touch what they take. */
#pragma once

#include "gpu.cuh"

/* With no memory, it only adds up the sizes. module.cu has its pool_take. */
struct CardPool : pool {
    explicit CardPool(void *memory = nullptr) : pool{}, base(reinterpret_cast<uintptr_t>(memory))
    {
    }

    uintptr_t base;
    int64_t used = 0;
};
