/* Sums of the rows that share a label: the units' templates, and their covariances. */
#include "base/algebra.h"
#include "compute/cpu/cpu.h"

#include <cblas.h>

/* The rows of a run are put in order of their labels, so that each label's scatter is one matrix
 * product. */
enum { RUN_ROWS = 4096 };

/* A part's rows hold at least this many times the values of its sums. */
enum { LEAST_REDUCTION = 4 };

struct job {
    struct source rows;
    const int32_t *labels;
    const struct label_sums *wanted;
};

static void read_row(const struct job *job, int64_t row, double *values)
{
    const int64_t start = (job->labels[row] - 1L) * job->rows.columns;
    job->rows.read(&job->rows, row, job->wanted->centres ? job->wanted->centres + start : NULL,
                   &(struct matrix){values, 1, job->rows.columns, PRECISION_DOUBLE});
}

static void add_sums(const void *context, const struct row_block *part, double *sums)
{
    const struct job *job = context;
    const int64_t columns = job->rows.columns;
    for (int64_t row = part->span.first; row < part->span.first + part->span.count; row++)
        if (job->labels[row] > 0) {
            read_row(job, row, part->scratch);
            add_scaled(sums + (job->labels[row] - 1) * columns, 1, part->scratch, columns);
        }
}

/* A counting sort. Afterwards the rows of label i + 1 end at ends[i]. */
static void read_by_label(const struct job *job, struct span run, double *values, int *ends)
{
    const int32_t *labels = job->labels + run.first;
    memset(ends, 0, sizeof *ends * (job->wanted->count + 1));
    for (int64_t i = 0; i < run.count; i++)
        ends[labels[i]] += labels[i] > 0;
    for (int label = 1; label < job->wanted->count; label++)
        ends[label] += ends[label - 1];
    for (int64_t i = 0; i < run.count; i++)
        if (labels[i] > 0)
            read_row(job, run.first + i,
                     values + (int64_t)ends[labels[i] - 1]++ * job->rows.columns);
}

/* The scatters follow the sums, as upper triangles. */
static void add_sums_and_scatters(const void *context, const struct row_block *part, double *sums)
{
    const struct job *job = context;
    const int n = job->rows.columns;
    double *values = part->scratch, *scatters = sums + (int64_t)job->wanted->count * n;
    int *ends = (int *)(values + (int64_t)RUN_ROWS * n);
    for (int64_t done = 0; done < part->span.count; done += RUN_ROWS) {
        read_by_label(job, span_piece(part->span, done, RUN_ROWS), values, ends);
        for (int64_t i = 0, start = 0; i < job->wanted->count; start = ends[i++]) {
            for (int64_t row = start; row < ends[i]; row++)
                add_scaled(sums + i * n, 1, values + row * n, n);
            cblas_dsyrk(CblasRowMajor, CblasUpper, CblasTrans, n, (int)(ends[i] - start), 1,
                        values + start * n, n, 1, scatters + i * n * n, n);
        }
    }
}

bool cpu_sum_by_label(const struct device_array *rows, const int32_t *labels,
                      const struct label_sums *sums, sieve_error *error)
{
    struct cpu_device *cpu = cpu_of(rows->device);
    const int64_t n = rows->columns, size = sums->count * n;
    const struct job job = {rows_source(&rows->host), labels, sums};
    const int64_t sums_length = size + (sums->scatters ? size * n : 0);
    const struct pass pass = {.span = {0, rows->rows},
                              .least_rows = larger(RUN_ROWS, LEAST_REDUCTION * sums_length / n),
                              .row_cost = n * n,
                              .scratch_bytes =
                                  sizeof(double) * n * (sums->scatters ? RUN_ROWS : 1) +
                                  sizeof(int) * (sums->count + 1),
                              .sums_length = sums_length,
                              .context = &job,
                              .work = sums->scatters ? add_sums_and_scatters : add_sums};
    TRY(cpu_start_total(cpu, pass.sums_length, error));
    double *total = cpu->total.memory;
    TRY(pass_run(&cpu->team, &pass, total, error));
    copy(sums->sums, total, size);
    for (int64_t start = 0; sums->scatters && start < size * n; start += n * n)
        for (int64_t i = 0; i < n; i++)
            for (int64_t j = i; j < n; j++)
                sums->scatters[start + i * n + j] = sums->scatters[start + j * n + i] =
                    total[size + start + i * n + j];
    return true;
}
