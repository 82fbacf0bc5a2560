/* Working under a limit on the address space, as `ulimit -v` and batch systems set.
 *
 * OpenBLAS maps a buffer for each thread that calls it, and tries for ever if it cannot. libgomp
 * ends the process if it cannot map a stack. Neither failure can be caught. Both libraries keep
 * that memory once they have it, so under a limit they are made to allocate it at the start. Any
 * later shortage is then in our own allocations, which we check.
 */
#pragma once

/* The number of threads that have their memory: INT_MAX if there is no limit, and 0 if there is no
 * room for even one. */
int address_limit_threads(void);
