/* The labels that Klusters (base.clu.N) and Tint (base_N.cut) save. */
#include "input/labels.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <string.h>

static bool has_name(const char *path, const char *pattern)
{
    return fnmatch(pattern, path, FNM_CASEFOLD | FNM_EXTMATCH) == 0;
}

bool cluster_file_is_named(const char *path)
{
    return has_name(path, "*.@(cut|clu|clu.+([0-9]))");
}

/* Leaves the stream after the header. A .cut states its count of spikes, and a .clu does not. */
static bool read_header(FILE *text, bool is_cut, int64_t *stated, sieve_error *error)
{
    char line[4096];
    while (is_cut && fgets(line, sizeof line, text)) {
        const char *count = strstr(line, "Exact_cut_for:") ? strstr(line, "spikes:") : NULL;
        /* NOLINTNEXTLINE(cert-err34-c): the width keeps it in range */
        if (count && sscanf(count, "spikes: %18" SCNd64, stated) == 1)
            return true;
    }
    return (!is_cut && fscanf(text, " %4095[0-9]", line) == 1) ||
           FAIL(error, SIEVE_BAD_INPUT, "%s",
                is_cut ? "has no line 'Exact_cut_for:', so it lists no spikes; save an exact cut "
                         "in Tint"
                       : "does not begin with a count of clusters, as a Klusters .clu file does");
}

static bool read_clusters(FILE *text, bool is_cut, struct labels *labels, sieve_error *error)
{
    int64_t stated = -1, count = 0, cluster = 0;
    TRY(read_header(text, is_cut, &stated, error));
    int found = 0;
    /* NOLINTNEXTLINE(cert-err34-c) */
    while ((found = fscanf(text, "%18" SCNd64, &cluster)) == 1 && cluster >= 0 &&
           cluster <= INT32_MAX)
        /* In Klusters 0 is artefacts and 1 is noise, so its units begin at 2. */
        labels->values[count++] = (int32_t)(is_cut ? cluster : larger(cluster - 1, 0));
    labels->dataset.rows.count = count;
    if (found != EOF)
        return FAIL(error, SIEVE_BAD_INPUT,
                    "spike %" PRId64
                    " (counting from 0) has no cluster number; save the file again",
                    count);
    return stated < 0 || stated == count ||
           FAIL(error, SIEVE_BAD_INPUT,
                "says that it has %" PRId64 " spikes, but lists %" PRId64 "; save the file again",
                stated, count);
}

static bool read_file(const char *path, struct labels *labels, sieve_error *error)
{
    AUTO(mapped_file) contents = {0};
    TRY(mapped_file_open(path, &contents, error));
    const size_t start = mapped_file_text_start(&contents), size = contents.size - start;
    labels->values = TAKE(&labels->dataset.pool, int32_t, size / 2 + 1);
    TRY(pool_check(&labels->dataset.pool, error));
    FILE *text = fmemopen((char *)contents.bytes + start, size, "r");
    if (!text)
        return FAIL(error, SIEVE_NO_MEMORY, "out of memory");
    labels->in_time_order = !has_name(path, "*.cut");
    const bool read = read_clusters(text, !labels->in_time_order, labels, error);
    fclose(text);
    return read;
}

bool cluster_file_read(const char *path, struct labels *labels, sieve_error *error)
{
    labels->dataset.name = labels->dataset.path = path;
    if (read_file(path, labels, error))
        return true;
    error_prefix(error, "%s", path);
    return false;
}
