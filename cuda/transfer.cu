/* The pinned ring, and the arrays that are uploaded through it. */
#include "transfer.cuh"

#include <cstring>

#include "stored.cuh"

namespace
{

constexpr size_t SLOT_BYTES = 8 << 20;
constexpr size_t LEAST_PIECE_BYTES = 64 << 10; /* a smaller piece is not worth a thread */

void in_parallel(const Gpu &gpu, span rows, size_t row_bytes, char *pinned,
                 const RowHandler &handler)
{
    const int64_t step =
        larger(divide_up(rows.count, gpu.threads), LEAST_PIECE_BYTES / row_bytes + 1);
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

size_t value_bytes(enum dtype dtype)
{
    return with_dtype(dtype, [](auto value) { return sizeof value; });
}

template <size_t SIZE> void pack_values(const rows &stored, const char *from, char *to)
{
    for (int sample = 0; sample < stored.samples;
         sample++, from += stored.sample_stride, to += SIZE) {
        memcpy(to, from, SIZE);
        if (stored.big_endian)
            std::reverse(to, to + SIZE);
    }
}

/* Lays rows out as a GpuArray has them. Most lie that way already, and are copied whole. */
template <size_t SIZE> void pack_rows(const rows &stored, span part, size_t pitch, char *to)
{
    const char *from = static_cast<const char *>(stored.data) + part.first * stored.row_stride;
    const size_t line = stored.samples * SIZE, length = stored.channels * line;
    const bool plain_lines = !stored.big_endian && stored.sample_stride == SIZE;
    if (plain_lines && length == pitch && stored.row_stride == int64_t(pitch) &&
        (stored.channels == 1 || stored.channel_stride == int64_t(line))) {
        memcpy(to, from, part.count * pitch);
        return;
    }
    for (int64_t row = 0; row < part.count; row++, from += stored.row_stride, to += pitch) {
        for (int channel = 0; channel < stored.channels; channel++)
            if (plain_lines)
                memcpy(to + channel * line, from + channel * stored.channel_stride, line);
            else
                pack_values<SIZE>(stored, from + channel * stored.channel_stride,
                                  to + channel * line);
        memset(to + length, 0, pitch - length);
    }
}

void upload_rows(Gpu &gpu, const rows &stored, void *card)
{
    const size_t pitch = round_up(stored.channels * stored.samples, 4) * value_bytes(stored.dtype);
    const auto pack = with_dtype(stored.dtype, [](auto value) { return &pack_rows<sizeof value>; });
    upload(
        gpu, stored.count, pitch,
        [&](span part, void *pinned) { pack(stored, part, pitch, static_cast<char *>(pinned)); },
        [&](span part, void *pinned) {
            gpu.copy_in(static_cast<char *>(card) + part.first * pitch, pinned, part.count * pitch);
        });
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
        char *pinned = slot.claim(part.count * row_bytes);
        in_parallel(gpu, part, row_bytes, pinned, fill);
        enqueue(part, pinned);
        check(cudaEventRecord(slot.released.get(), gpu.stream()));
    }
}

rows rows_of_host(const matrix &values)
{
    const int64_t size = precision_size(values.precision), line = size * values.columns;
    return {values.values,
            size == 4 ? DTYPE_FLOAT32 : DTYPE_FLOAT64,
            false,
            values.rows,
            1,
            values.columns,
            line,
            line,
            size};
}

void upload_padded(Gpu &gpu, const matrix &values, void *card)
{
    upload_rows(gpu, rows_of_host(values), card);
}

void touch_pages(const Gpu &gpu, void *host, size_t bytes)
{
    constexpr size_t HUGE_PAGE = 2 << 20;
#pragma omp parallel for num_threads(gpu.threads) if (bytes > SLOT_BYTES)
    for (size_t at = 0; at < bytes; at += HUGE_PAGE)
        static_cast<char *>(host)[at] = 0;
}

void download(Gpu &gpu, const void *card, int64_t rows, size_t row_bytes, const RowHandler &drain)
{
    const int64_t parts = divide_up(rows, slot_rows(row_bytes));
    for (int64_t index = 0; index <= parts; index++) {
        if (index < parts) {
            const span part = part_of(rows, row_bytes, index);
            Slot &slot = slot_for(gpu, index);
            check(cudaMemcpyAsync(slot.claim(part.count * row_bytes),
                                  static_cast<const char *>(card) + part.first * row_bytes,
                                  part.count * row_bytes, cudaMemcpyDeviceToHost, gpu.stream()));
            check(cudaEventRecord(slot.released.get(), gpu.stream()));
        }
        if (index > 0) {
            const span part = part_of(rows, row_bytes, index - 1);
            char *pinned = slot_for(gpu, index - 1).claim(part.count * row_bytes);
            in_parallel(gpu, part, row_bytes, pinned, drain);
        }
    }
}

std::unique_ptr<GpuArray> allocate_array(Gpu &gpu, const device_array &shape)
{
    auto array = std::make_unique<GpuArray>();
    array->gpu = &gpu;
    array->host = device_array_matrix(&shape);
    array->dtype = shape.host.dtype;
    array->quads = divide_up(shape.columns, 4);
    const int64_t bytes =
        round_up(larger(1, shape.rows), ROW_GRANULE) * 4 * array->quads * value_bytes(array->dtype);
    gpu.fill(array->values.reserve<char>(bytes), bytes);
    return array;
}

void upload_array(device *target, const rows *stored, device_array *uploaded)
{
    Gpu &gpu = *static_cast<Gpu *>(target);
    auto array = allocate_array(gpu, device_array_of(target, nullptr, stored));
    upload_rows(gpu, *stored, array->values.as<void>());
    gpu.wait();
    *uploaded = device_array_of(target, array.release(), stored);
}

void release_array(const device_array *array)
{
    cudaSetDevice(array_of(array).gpu->card);
    delete &array_of(array);
}
