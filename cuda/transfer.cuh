/* Bulk transfers. Pageable memory moves at a ninth of the speed of pinned, and pinning a large
 * array takes longer than moving it. So rows pass through a small pinned ring, whose slots the
 * host's threads fill or drain while the card copies another. */
#pragma once

#include <algorithm>
#include <functional>

#include "gpu.cuh"

/* Fills or drains some consecutive rows, which lie without gaps at `pinned`. */
using RowHandler = std::function<void(span rows, void *pinned)>;

/* The most rows that a handler is given at once. */
int64_t slot_rows(size_t row_bytes);

/* Several threads `fill` a slot. Then `enqueue` is called, slot after slot in the rows' order, to
 * queue the copy and whatever is to follow it. */
void upload(Gpu &gpu, int64_t rows, size_t row_bytes, const RowHandler &fill,
            const RowHandler &enqueue);

rows rows_of_host(const matrix &values);

/* Queues a copy of the rows to the card, each padded to whole quads. */
void upload_padded(Gpu &gpu, const matrix &values, void *card);

/* Queues a copy of a plain array. */
template <typename Value> Value *upload_to(Gpu &gpu, const Value *host, int64_t count, Value *card)
{
    upload(
        gpu, count, sizeof(Value),
        [=](span part, void *pinned) {
            std::copy_n(host + part.first, part.count, static_cast<Value *>(pinned));
        },
        [&](span part, void *pinned) {
            gpu.copy_in(card + part.first, pinned, part.count * sizeof(Value));
        });
    return card;
}

/* The same, and returns its place in `buffer`. */
template <typename Value>
Value *upload_values(Gpu &gpu, const Value *host, int64_t count, DeviceBuffer &buffer)
{
    return upload_to(gpu, host, count, buffer.reserve<Value>(count));
}

/* Room for rows of this shape and type, filled with zeros. */
std::unique_ptr<GpuArray> allocate_array(Gpu &gpu, const device_array &shape);

/* The table of memory operations. */
void upload_array(device *target, const rows *stored, device_array *uploaded);
void release_array(const device_array *array);

/* Several threads `drain` the rows at `card`. All have arrived on return. */
void download(Gpu &gpu, const void *card, int64_t rows, size_t row_bytes, const RowHandler &drain);

/* The system clears a huge page when it is first touched. Before a download into fresh memory this
 * has each thread touch its own pages, or they would all wait for the same one. */
void touch_pages(const Gpu &gpu, void *host, size_t bytes);

/* Downloads a plain array, converting its values. */
template <typename From, typename To>
void download_values(Gpu &gpu, const From *card, int64_t count, To *host)
{
    touch_pages(gpu, host, count * sizeof(To));
    download(gpu, card, count, sizeof(From), [=](span part, void *pinned) {
        std::copy_n(static_cast<From *>(pinned), part.count, host + part.first);
    });
}

/* The same into a vector, which grows if it must. Returns its values. */
template <typename Value>
const Value *download_into(Gpu &gpu, const Value *card, int64_t count, std::vector<Value> &host)
{
    if (count > int64_t(host.size()))
        host.resize(count);
    download_values(gpu, card, count, host.data());
    return host.data();
}
