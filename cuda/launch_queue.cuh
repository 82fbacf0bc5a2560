/* Lets the channel groups that share a card share their launches too.
 *
 * Each group has its own thread and stream. A thread that finds the card idle launches the work of
 * all that are waiting, its own among it. Those that arrive meanwhile wait for the next launch. */
#pragma once

#include <condition_variable>
#include <exception>
#include <map>
#include <mutex>
#include <utility>

#include "gpu.cuh"

template <typename Item> class LaunchQueue
{
  public:
    static LaunchQueue &of(const Gpu &gpu)
    {
        static std::mutex lock;
        static std::map<int, LaunchQueue> queues;
        const std::lock_guard guard(lock);
        return queues[gpu.card];
    }

    /* Returns when launch(gpu, items) has been called by some thread, with these items among
     * others, and its work is done. That work follows all that is queued on this GPU's stream. */
    template <typename Launch> void run(Gpu &gpu, const std::vector<Item> &items, Launch launch)
    {
        Request own = {gpu, items};
        check(cudaEventRecord(gpu.prepared.get(), gpu.stream()));
        std::unique_lock guard(lock);
        waiting.push_back(&own);
        idle.wait(guard, [&] { return own.done || !busy; });
        if (!own.done) {
            const std::vector<Request *> taken = std::exchange(waiting, {});
            busy = true;
            guard.unlock();
            const std::exception_ptr failure = launch_all(gpu, taken, launch);
            guard.lock();
            for (Request *request : taken) {
                request->done = true;
                request->failure = failure;
            }
            busy = false;
            idle.notify_all();
        }
        if (own.failure)
            std::rethrow_exception(own.failure);
    }

  private:
    struct Request {
        const Gpu &gpu;
        const std::vector<Item> &items;
        bool done = false;
        std::exception_ptr failure = nullptr;
    };

    std::mutex lock;
    std::condition_variable idle;
    std::vector<Request *> waiting;
    bool busy = false;

    template <typename Launch>
    static std::exception_ptr launch_all(Gpu &gpu, const std::vector<Request *> &requests,
                                         Launch launch)
    {
        try {
            std::vector<Item> items;
            for (const Request *request : requests) {
                if (&request->gpu != &gpu)
                    check(cudaStreamWaitEvent(gpu.stream(), request->gpu.prepared.get()));
                items.insert(items.end(), request->items.begin(), request->items.end());
            }
            launch(gpu, items);
            gpu.wait();
            return nullptr;
        } catch (...) {
            return std::current_exception();
        }
    }
};
