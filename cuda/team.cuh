/* Runs a sequential algorithm in a block of threads.
 *
 * One thread, the leader, runs the same C as the CPU does. Where the CPU would call a vector
 * kernel, the leader posts a command and waits, and the other warps carry it out together. A card
 * is kept busy by running many such blocks, each on its own part of a recording. */
#pragma once

/* A Team lies in shared memory. The leader has the first warp to itself, so the block has
 * TEAM_LEADER_THREADS more threads than it has workers. */
constexpr int TEAM_LEADER_THREADS = 32;

template <typename Command> struct Team {
    Command command;
    bool finished;

    /* For the leader: returns when the workers have carried out the command. What either side
     * wrote before, in shared or global memory, the other then sees. */
    __device__ void ask(const Command &asked)
    {
        command = asked;
        meet();
        meet();
    }

    /* For every thread, as the last step of its kernel. The leader calls lead(), and for each of
     * its commands every worker calls serve(command, its own number from 0). */
    template <typename Lead, typename Serve> __device__ void run(Lead lead, Serve serve)
    {
        /* After a `return` these lanes might wait for the leader, and so hold up the barrier. */
        if (threadIdx.x > 0 && threadIdx.x < TEAM_LEADER_THREADS)
            asm volatile("exit;");
        if (threadIdx.x == 0) {
            finished = false;
            lead();
            finished = true;
            meet();
        } else {
            for (meet(); !finished; meet()) {
                serve(command, int(threadIdx.x) - TEAM_LEADER_THREADS);
                meet();
            }
        }
    }

  private:
    /* Unlike __syncthreads, this barrier may be reached from different places in the code. Threads
     * that have exited are not waited for. */
    static __device__ void meet()
    {
        __barrier_sync(0);
    }
};
