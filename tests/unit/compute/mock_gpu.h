/* A stand-in for the GPU module: the CPU's device, with a card's limits and faults.
 *
 *     MOCK_CARDS       a letter for each card's model, such as AAB; one card if it is unset.
 *                      A card S is slow in double precision, and O has a driver that is too old
 *     MOCK_FAILURE     the number, from 1, of the first upload or pass in the process that fails
 *     MOCK_FAIL_LAST   if set, the last pass of a sort fails, which measures isolation
 *     MOCK_LOG         a file that gets a line for each upload: the card, the rows and their type
 *
 * A failure at an even number is one of memory. */
#pragma once

#include "compute/backend.h"

__attribute__((visibility("default"))) gpu_module_entry sieve_cuda_open;
