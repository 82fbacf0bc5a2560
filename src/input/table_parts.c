#include "input/table_parts.h"

static bool prepare(const struct dataset *table, int index, int64_t count, sieve_error *error)
{
    struct dataset *part = &table->parts[index];
    part->rows = rows_packed(NULL, DTYPE_FLOAT64, 0, table->rows.channels, table->rows.samples);
    part->rows.data = TAKE(&part->pool, char, (count * part->rows.row_stride));
    part->times = table->times ? TAKE(&part->pool, double, count) : NULL;
    part->label = pool_print(&part->pool, "%s", table->part_labels[index]);
    part->name = pool_print(&part->pool, "%s, %s", table->name, table->part_labels[index]);
    part->layout_known = table->layout_known;
    part->kind = table->kind;
    return pool_check(&part->pool, error);
}

bool table_parts_make(const struct read_request *request, sieve_error *error)
{
    struct dataset *table = request->dataset;
    if (!table->part_labels || table->part_count < 2)
        return true;
    const int32_t *row_parts = table->row_parts;
    int64_t *counts = TAKE(&table->pool, int64_t, table->part_count);
    TRY(dataset_divide(table, table->part_count, 0, error));
    for (int64_t row = 0; row < table->rows.count; row++)
        counts[row_parts[row]]++;
    for (int i = 0; i < table->part_count; i++)
        TRY(prepare(table, i, counts[i], error));

    const struct source source = rows_source(&table->rows);
    for (int64_t row = 0; row < source.rows; row++) {
        struct dataset *part = &table->parts[row_parts[row]];
        char *place = (char *)part->rows.data + part->rows.count * part->rows.row_stride;
        source.read(&source, row, NULL,
                    &(struct matrix){place, 1, source.columns, PRECISION_DOUBLE});
        if (table->times)
            part->times[part->rows.count] = table->times[row];
        part->rows.count++;
    }
    observer_note(request->observer,
                  "%s: holds the spikes of %d channels, and each is sorted as a group", table->name,
                  table->part_count);
    return true;
}
