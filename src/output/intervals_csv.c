#include "output/intervals_csv.h"

#include <stdlib.h>

static int by_time(const void *left, const void *right)
{
    const struct interval *a = left, *b = right;
    const int order = (a->start > b->start) - (a->start < b->start);
    return order ? order : (a->stop > b->stop) - (a->stop < b->stop);
}

bool intervals_csv_write(FILE *file, const void *content)
{
    const struct intervals *intervals = content;
    fputs("start,stop,channels,cause\n", file);
    if (intervals->count == 0)
        return true;
    AUTO(pool) pool = {0};
    struct interval *list = pool_copy(&pool, intervals->list, intervals->count, sizeof *list);
    TRY(list);
    qsort(list, intervals->count, sizeof *list, by_time);
    for (const struct interval *interval = list; interval < list + intervals->count; interval++) {
        fprintf(file, "%.16g,%.16g,%s", interval->start, interval->stop,
                interval->channel_count ? "" : "all");
        for (int i = 0; i < interval->channel_count; i++)
            fprintf(file, "%s%d", i ? " " : "", interval->channels[i]);
        fprintf(file, ",%s\n", interval->cause);
    }
    return true;
}
