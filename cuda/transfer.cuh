/* Bulk transfers. Pageable memory moves at a ninth of the speed of pinned, and pinning a large
 * array takes longer than moving it. So rows pass through a small pinned ring, whose slots the
 * host's threads fill or drain while the card copies another. */
#pragma once

#include <algorithm>
#include <functional>

#include "gpu.cuh"

/* Deals with some consecutive rows, which lie without gaps at `pinned`. */
using RowHandler = std::function<void(span rows, void *pinned)>;

/* The most rows that a handler is given at once. */
int64_t slot_rows(size_t row_bytes);

/* Several threads `fill` a slot. Then `enqueue` is called, slot after slot in the rows' order, to
 * queue the copy and whatever is to follow it. */
void upload(Gpu &gpu, int64_t rows, size_t row_bytes, const RowHandler &fill,
            const RowHandler &enqueue);

/* Queues a copy of the rows to the card, each padded to whole quads. */
void upload_padded(Gpu &gpu, const matrix &rows, void *card);

/* Several threads `drain` the rows at `card`. All have arrived on return. */
void download(Gpu &gpu, const void *card, int64_t rows, size_t row_bytes, const RowHandler &drain);

/* Downloads a plain array, converting its values. */
template <typename From, typename To>
void download_values(Gpu &gpu, const From *card, int64_t count, To *host)
{
    download(gpu, card, count, sizeof(From), [=](span part, void *pinned) {
        std::copy_n(static_cast<From *>(pinned), part.count, host + part.first);
    });
}
