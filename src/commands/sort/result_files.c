/* The files of a result. */
#include "base/json_fields.h"
#include "base/plain_locale.h"
#include "base/print_number.h"
#include "commands/sort/result_report.h"
#include "commands/sort/resume.h"
#include "commands/sort/summary.h"
#include "compute/device.h"
#include "output/units_csv.h"

/* What one folder is about. */
struct subject {
    const struct run *run;
    const struct group *group; /* NULL for the index over them all */
};

static char *print_spike(char *to, const struct group *group, int64_t row)
{
    to = print_integer(to, row);
    *to++ = ',';
    if (group->dataset.timestamps)
        to = print_integer(to, group->dataset.timestamps[row]);
    else if (group->dataset.times)
        to = print_seconds(to, group->dataset.times[row]);
    *to++ = ',';
    to = print_integer(to, group->result.labels[row]);
    *to++ = ',';
    to = print_fixed(to, group->result.probabilities[row], 4);
    *to++ = '\n';
    return to;
}

enum { PIECE_LINES = 4096, PIECES = 32 };

struct piece {
    size_t size;
    char text[PIECE_LINES * 4 * (PRINT_MOST_BYTES + 1)];
};

static void print_piece(struct piece *piece, const struct group *group, int64_t first)
{
    USE_PLAIN_LOCALE; /* each thread has its own */
    char *end = piece->text;
    for (int64_t row = first; row < smaller(first + PIECE_LINES, group->result.features.rows);
         row++)
        end = print_spike(end, group, row);
    piece->size = (size_t)(end - piece->text);
}

static bool write_spikes(FILE *file, const void *content)
{
    const struct group *group = content;
    const int64_t rows = group->result.features.rows;
    const int count = rows > (int64_t)PIECES * PIECE_LINES ? PIECES : 1;
    AUTO(pool) pool = {0};
    struct piece *pieces = TAKE(&pool, struct piece, count);
    TRY(pieces);
    fputs("row,timestamp,unit,probability\n", file);
    for (int64_t first = 0; first < rows; first += (int64_t)count * PIECE_LINES) {
#pragma omp parallel for num_threads(smaller(compute_threads(&group->settings.compute), count))
        for (int64_t i = 0; i < count; i++)
            print_piece(&pieces[i], group, first + i * PIECE_LINES);
        for (int i = 0; i < count; i++)
            fwrite(pieces[i].text, 1, pieces[i].size, file);
    }
    return true;
}

static bool write_units(FILE *file, const void *content)
{
    const struct subject *subject = content;
    const bool index = !subject->group;
    fputs(index ? "group," : "", file);
    units_csv_write_header(file);
    const struct group *group = index ? subject->run->groups : subject->group;
    for (int left = index ? subject->run->group_count : 1; left > 0; left--, group++)
        for (int i = 0; i < group->result.model.unit_count; i++) {
            if (index)
                fprintf(file, "%d,", group->number);
            units_csv_write_unit(file, &group->result.units[i]);
        }
    return true;
}

static bool write_settings(FILE *file, const void *content)
{
    settings_write(content, file);
    return true;
}

static bool write_summary(FILE *file, const void *content)
{
    const struct subject *subject = content;
    return json_write(summary_pack(subject->run, subject->group), file);
}

static bool write_arrays(const sieve_result *result, const double *times, struct directory *folder,
                         sieve_error *error)
{
    const struct model *model = &result->model;
    const struct rows features = rows_of_matrix(&result->features);
    const int64_t spikes = features.count;
    AUTO(pool) pool = {0};
    const double *values = result_templates(result, &pool);
    TRY(pool_check(&pool, error));
    struct array templates = {
        values, DTYPE_FLOAT64, 3, {model->unit_count, model->channels, model->samples}};
    if (model->kind == KIND_FEATURES)
        templates =
            (struct array){values, DTYPE_FLOAT64, 2, {model->unit_count, model_columns(model)}};

    if (times)
        TRY(directory_write_array(folder, "times.npy",
                                  (struct array){times, DTYPE_FLOAT64, 1, {spikes}}, error));
    TRY(directory_write_array(folder, "labels.npy",
                              (struct array){result->labels, DTYPE_INT32, 1, {spikes}}, error));
    TRY(directory_write_array(
        folder, "features.npy",
        (struct array){features.data, features.dtype, 2, {spikes, features.samples}}, error));
    return directory_write_array(folder, "templates.npy", templates, error);
}

/* Several groups, or a recording's, resolve their settings each in its own way, so only the given
 * ones repeat the run. */
static const struct sieve_settings *settings_of(struct subject subject)
{
    const bool resolved = subject.run->group_count == 1 && !subject.run->input.continuous;
    return resolved ? &subject.group->settings : &subject.run->settings;
}

static bool write_report(FILE *file, const void *content)
{
    const struct subject *subject = content;
    const struct group *group = subject->group;
    return run_write_report(file, subject->run, group, settings_of(*subject),
                            summary_pack_sort(subject->run, group));
}

static bool write_overview(struct subject subject, struct directory *folder, sieve_error *error)
{
    return directory_write(folder, "units.csv", write_units, &subject, error) &&
           directory_write(folder, "run.prm", write_settings, settings_of(subject), error) &&
           directory_write(folder, "report.html", write_report, &subject, error) &&
           directory_write(folder, "summary.json", write_summary, &subject, error);
}

bool run_write_group(const struct run *run, const struct group *group, struct directory *folder,
                     sieve_error *error)
{
    return write_arrays(&group->result, group->dataset.times, folder, error) &&
           directory_write(folder, "spikes.csv", write_spikes, group, error) &&
           directory_write(folder, "model.json", model_write, &group->result.model, error) &&
           write_overview((struct subject){run, group}, folder, error);
}

bool run_write(const struct run *run, struct directory *folder, sieve_error *error)
{
    if (run->group_count == 1)
        return run_write_group(run, run->groups, folder, error);
    for (const struct group *group = run->groups; group < run->groups + run->group_count; group++)
        TRY(directory_enter_group(folder, group->number, error) &&
            (run->checkpoint ? run_copy_group : run_write_group)(run, group, folder, error) &&
            directory_leave_group(folder, error));
    return write_overview((struct subject){run, NULL}, folder, error);
}
