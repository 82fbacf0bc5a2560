/* Working under a limit on the address space, as `ulimit -v` and batch systems set.
 *
 * OpenBLAS maps a buffer for each thread that calls it, and tries for ever if it cannot. libgomp
 * ends the process if it cannot map a stack. Both keep what they have, so under a limit they are
 * made to take it once, at the start. What runs out later is then our own memory, which we check.
 */
#pragma once

/* The threads that have been provided for: INT_MAX with no limit, and 0 with no room for one. */
int address_limit_threads(void);
