#include "pipeline/recording/findings.h"

#include "base/algebra.h"
#include "base/ranks.h"
#include "model/model.h"

#include <math.h>
#include <string.h>

bool findings_open(const struct scan_job *job, struct findings *findings, sieve_error *error)
{
    struct pool *pool = &findings->pool;
    findings->job = job;
    findings->groups = TAKE(pool, struct group_findings, job->group_count);
    findings->counts = TAKE(pool, struct fault_counts, job->channel_count);
    findings->at_first = TAKE(pool, struct noise_tracker, job->channel_count);
    findings->at_end = TAKE(pool, struct noise_tracker, job->channel_count);
    for (int i = 0; findings->groups && i < job->group_count; i++)
        if (job->groups[i].model)
            findings->groups[i].expected = TAKE(pool, double, job->groups[i].model->unit_count);
    return pool_check(pool, error);
}

void findings_free(struct findings *findings)
{
    for (int i = 0; findings->groups && i < findings->job->group_count; i++) {
        dynamic_array_free(&findings->groups[i].records);
        loss_log_free(&findings->groups[i].losses);
    }
    pool_free(&findings->pool);
}

void findings_clear(struct findings *findings)
{
    const struct scan_job *job = findings->job;
    findings->from_gpu = false;
    memset(findings->counts, 0, sizeof *findings->counts * job->channel_count);
    for (int i = 0; i < job->group_count; i++) {
        struct group_findings *group = &findings->groups[i];
        group->records.bytes = 0;
        group->losses.count = 0;
        if (group->expected)
            clear(group->expected, job->groups[i].model->unit_count);
    }
}

bool findings_reserve(struct findings *whole, const struct findings *parts, int64_t count,
                      double factor, sieve_error *error)
{
    const double most_copied = 32 << 20; /* malloc maps a larger block, and moves it by its pages */
    for (int i = 0; i < whole->job->group_count; i++) {
        double wanted = 0;
        for (int64_t part = 0; part < count; part++)
            wanted += factor * (double)parts[part].groups[i].records.bytes;
        TRY(dynamic_array_extend(&whole->groups[i].records, (size_t)fmin(wanted, most_copied),
                                 error));
        whole->groups[i].records.bytes = 0;
    }
    return true;
}

/* Some of a part's records, and their place among the whole's. */
struct transfer {
    size_t from, to, bytes;
};

/* A stretch also reports what lies just before it. Its traces may differ slightly from those of the
 * stretch before, so the two may put a spike at the border on opposite sides. It is kept once. */
static bool is_repeat(const struct spike_record *record, const struct spike_record *last, int slack)
{
    return last && (record->frame <= last->frame ||
                    (record->frame - last->frame <= slack && record->unit == last->unit));
}

static const struct spike_record *record_in(const struct dynamic_array *records, size_t offset)
{
    return (const struct spike_record *)((const char *)records->items + offset);
}

/* Makes room for one group's records, and fills a transfer for each part. */
static bool place_records(struct findings *whole, int group, const struct findings *parts,
                          int64_t count, struct transfer *transfers, sieve_error *error)
{
    const struct detection_parameters *detection = whole->job->groups[group].detection;
    const size_t size = spike_record_bytes(detection);
    struct dynamic_array *records = &whole->groups[group].records;
    const struct spike_record *last =
        records->bytes ? record_in(records, records->bytes - size) : NULL;
    size_t end = records->bytes;
    for (int64_t part = 0; part < count; part++) {
        const struct dynamic_array *own = &parts[part].groups[group].records;
        size_t from = 0;
        while (from < own->bytes &&
               is_repeat(record_in(own, from), last, detection_slack(detection)))
            from += size;
        transfers[part] = (struct transfer){from, end, own->bytes - from};
        end += own->bytes - from;
        last = from < own->bytes ? record_in(own, own->bytes - size) : last;
    }
    return dynamic_array_extend(records, end - records->bytes, error);
}

static bool add_sums(struct findings *whole, const struct findings *part, sieve_error *error)
{
    const struct scan_job *job = whole->job;
    whole->from_gpu |= part->from_gpu;
    for (int i = 0; i < job->channel_count; i++)
        fault_counts_add(&whole->counts[i], &part->counts[i]);
    for (int i = 0; i < job->group_count; i++) {
        if (job->groups[i].model)
            add_scaled(whole->groups[i].expected, 1, part->groups[i].expected,
                       job->groups[i].model->unit_count);
        TRY(loss_log_join(&whole->groups[i].losses, &part->groups[i].losses, error));
    }
    return true;
}

bool findings_join(struct findings *whole, const struct findings *parts, int64_t count, int threads,
                   sieve_error *error)
{
    const int groups = whole->job->group_count;
    AUTO(pool) pool = {0};
    struct transfer *transfers = TAKE(&pool, struct transfer, (groups * count));
    TRY(pool_check(&pool, error));
    for (int64_t part = 0; part < count; part++)
        TRY(add_sums(whole, &parts[part], error));
    for (int group = 0; group < groups; group++)
        TRY(place_records(whole, group, parts, count, transfers + group * count, error));
#pragma omp parallel for schedule(dynamic) num_threads(threads)
    for (int64_t i = 0; i < groups * count; i++) {
        const int64_t group = i % groups, part = i / groups;
        const struct transfer transfer = transfers[group * count + part];
        if (transfer.bytes > 0)
            memcpy((char *)whole->groups[group].records.items + transfer.to,
                   record_in(&parts[part].groups[group].records, transfer.from), transfer.bytes);
    }
    return true;
}

struct column_counts {
    int64_t column;
    struct fault_counts counts;
};

static bool list_counts(const struct findings *findings, struct dynamic_array *list,
                        sieve_error *error)
{
    const struct fault_counts *counts = findings->counts;
    for (int g = 0; g < findings->job->group_count; g++) {
        const struct channel_group *group = &findings->job->groups[g].detection->group;
        for (int i = 0; i < group->count; i++) {
            const struct column_counts entry = {group->channels[i], *counts++};
            TRY(dynamic_array_append(list, &entry, sizeof entry, error));
        }
    }
    return true;
}

bool findings_report_faults(const struct findings *findings, sieve_ranks *ranks, sieve_error *error)
{
    const struct recording *recording = findings->job->recording;
    AUTO(pool) pool = {0};
    AUTO(dynamic_array) own = {0};
    AUTO(dynamic_array) all = {0};
    struct fault_counts *by_column = TAKE(&pool, struct fault_counts, recording->channels);
    TRY(pool_check(&pool, error) && list_counts(findings, &own, error) &&
        ranks_gather(ranks, &own, &all, error));
    const struct column_counts *list = all.items;
    for (size_t i = 0; i < all.bytes / sizeof *list; i++)
        by_column[list[i].column] = list[i].counts;
    faults_report_counts(by_column, NULL, recording->channels, recording->sample_rate,
                         findings->job->observer);
    return true;
}
