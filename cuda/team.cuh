/* Runs a sequential algorithm in a block of threads.
 *
 * One thread, the leader, runs the same C as the CPU does. Where the CPU would call a vector
 * kernel, the leader posts a command, and the other warps carry it out together. A card
 * is kept busy by running many such blocks, each on its own part of a recording. */
#pragma once

/* A Team lies in shared memory. The leader has the first warp to itself, so the block has
 * TEAM_LEADER_THREADS more threads than it has workers. */
constexpr int TEAM_LEADER_THREADS = 32;

template <typename Command> struct Team {
    /* For the leader: returns once the workers have finished the last command and can start on this
     * one. What either side wrote until then, in shared or global memory, the other sees. */
    __device__ void post(const Command &command)
    {
        commands[posted % 2] = command;
        pass(SERVE);
    }

    /* For the leader: returns when the workers have finished all its commands. */
    __device__ void wait()
    {
        pass(REST);
    }

    /* For every thread, as the last step of its kernel. The leader calls lead(), and for each of
     * its commands every worker calls serve(command, its own number from 0). */
    template <typename Lead, typename Serve> __device__ void run(Lead lead, Serve serve)
    {
        /* After a `return` these lanes might wait for the leader, and so hold up the barrier. */
        if (threadIdx.x > 0 && threadIdx.x < TEAM_LEADER_THREADS)
            asm volatile("exit;");
        if (threadIdx.x == 0) {
            posted = 0;
            lead();
            pass(FINISH);
            return;
        }
        for (int turn = 0; meet(), signals[turn] != FINISH; turn = 1 - turn)
            if (signals[turn] == SERVE)
                serve(commands[turn], int(threadIdx.x) - TEAM_LEADER_THREADS);
    }

  private:
    /* The workers read one of each pair while the leader writes the other. */
    enum Signal { SERVE, REST, FINISH } signals[2];
    Command commands[2];
    unsigned posted;

    __device__ void pass(Signal signal)
    {
        signals[posted++ % 2] = signal;
        meet();
    }

    /* Unlike __syncthreads, this barrier may be reached from different places in the code. Threads
     * that have exited are not waited for. */
    static __device__ void meet()
    {
        __barrier_sync(0);
    }
};
