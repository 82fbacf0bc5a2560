/* The pinned ring, and the loading of points through it. */
#include "transfer.cuh"

#include <cstring>

namespace
{

constexpr size_t SLOT_BYTES = 8 << 20;
constexpr size_t PIECE_BYTES = 64 << 10; /* what a thread takes at a time */

void in_parallel(const Gpu &gpu, span rows, size_t row_bytes, char *pinned,
                 const RowHandler &handler)
{
    const int64_t step = larger(1, PIECE_BYTES / row_bytes);
#pragma omp parallel for schedule(dynamic) num_threads(gpu.threads) if (rows.count > step)
    for (int64_t done = 0; done < rows.count; done += step)
        handler({rows.first + done, smaller(step, rows.count - done)}, pinned + done * row_bytes);
}

/* The slot that carries a transfer's part number `index`. */
Slot &slot_for(Gpu &gpu, int64_t index)
{
    return gpu.ring[index % LENGTH(gpu.ring)];
}

span part_of(int64_t rows, size_t row_bytes, int64_t index)
{
    const int64_t step = slot_rows(row_bytes);
    return {index * step, smaller(step, rows - index * step)};
}

char *claim(Slot &slot, size_t bytes)
{
    check(cudaEventSynchronize(slot.released.get()));
    return slot.memory.reserve<char>(bytes);
}

size_t padded_bytes(int columns, precision working_precision)
{
    return round_up(columns, 4) * precision_size(working_precision);
}

/* Each row also has two labels and two distances. The rest of the memory is for the workspaces. */
int64_t most_rows(const device *target, int columns)
{
    const int64_t row_bytes = padded_bytes(columns, target->precision) + 2 * sizeof(int32_t) +
                              2 * precision_size(target->precision);
    return larger(1, static_cast<const Gpu *>(target)->memory / 8 * 5 / row_bytes);
}

void load(device *target, const matrix *rows, points **loaded)
{
    Gpu &gpu = *static_cast<Gpu *>(target);
    auto fresh = std::make_unique<Points>();
    fresh->device = fresh->gpu = &gpu;
    fresh->host = *rows;
    fresh->quads = divide_up(rows->columns, 4);

    const size_t card_bytes = padded_bytes(rows->columns, rows->precision);
    const int64_t padded_rows = round_up(larger(1, rows->rows), ROW_GRANULE);
    char *values = fresh->values.reserve<char>(padded_rows * card_bytes);
    gpu.fill(values + rows->rows * card_bytes, (padded_rows - rows->rows) * card_bytes);
    gpu.fill(fresh->labels.reserve<int32_t>(padded_rows), padded_rows, 0xff);
    upload_padded(gpu, *rows, values);
    gpu.wait();
    *loaded = fresh.release();
}

void unload(points *loaded)
{
    Points *resident = static_cast<Points *>(loaded);
    cudaSetDevice(resident->gpu->card);
    delete resident;
}

} // namespace

int64_t slot_rows(size_t row_bytes)
{
    return larger(1, SLOT_BYTES / row_bytes);
}

void upload(Gpu &gpu, int64_t rows, size_t row_bytes, const RowHandler &fill,
            const RowHandler &enqueue)
{
    for (int64_t index = 0; index < divide_up(rows, slot_rows(row_bytes)); index++) {
        const span part = part_of(rows, row_bytes, index);
        Slot &slot = slot_for(gpu, index);
        char *pinned = claim(slot, part.count * row_bytes);
        in_parallel(gpu, part, row_bytes, pinned, fill);
        enqueue(part, pinned);
        check(cudaEventRecord(slot.released.get(), gpu.stream()));
    }
}

void upload_padded(Gpu &gpu, const matrix &rows, void *card)
{
    const size_t host_bytes = rows.columns * precision_size(rows.precision);
    const size_t card_bytes = padded_bytes(rows.columns, rows.precision);
    const auto pad = [&](span part, void *pinned) {
        const char *from = static_cast<char *>(rows.values) + part.first * host_bytes;
        if (host_bytes == card_bytes) {
            memcpy(pinned, from, part.count * card_bytes);
            return;
        }
        char *to = static_cast<char *>(memset(pinned, 0, part.count * card_bytes));
        for (int64_t row = 0; row < part.count; row++)
            memcpy(to + row * card_bytes, from + row * host_bytes, host_bytes);
    };
    upload(gpu, rows.rows, card_bytes, pad, [&](span part, void *pinned) {
        gpu.copy_in(static_cast<char *>(card) + part.first * card_bytes, pinned,
                    part.count * card_bytes);
    });
}

void download(Gpu &gpu, const void *card, int64_t rows, size_t row_bytes, const RowHandler &drain)
{
    const int64_t parts = divide_up(rows, slot_rows(row_bytes));
    for (int64_t index = 0; index <= parts; index++) {
        if (index < parts) {
            const span part = part_of(rows, row_bytes, index);
            Slot &slot = slot_for(gpu, index);
            check(cudaMemcpyAsync(claim(slot, part.count * row_bytes),
                                  static_cast<const char *>(card) + part.first * row_bytes,
                                  part.count * row_bytes, cudaMemcpyDeviceToHost, gpu.stream()));
            check(cudaEventRecord(slot.released.get(), gpu.stream()));
        }
        if (index > 0) {
            const span part = part_of(rows, row_bytes, index - 1);
            char *pinned = claim(slot_for(gpu, index - 1), part.count * row_bytes);
            in_parallel(gpu, part, row_bytes, pinned, drain);
        }
    }
}

void enter_residence(Gpu &gpu)
{
    gpu.table.most_rows = most_rows;
    gpu.table.load = guarded<load>;
    gpu.table.unload = unload;
}
