/* The table of probe_backend.h on the CPU. A block is worked on as soon as it is loaded. */
#include "compute/cpu/probe/probe.h"

#include <stdlib.h>

struct slot {
    struct probe_block *block;
    struct block_findings findings;
};

struct cpu_batch {
    struct probe_batch batch;
    const struct probe_pass *pass;
    struct slot slots[];
};

static void close_batch(struct probe_batch *batch)
{
    for (int slot = 0; slot < batch->capacity; slot++)
        cpu_probe_close(((struct cpu_batch *)batch)->slots[slot].block);
    free(batch);
}

static bool open_batch(struct device *device, const struct probe_pass *pass, int most,
                       struct probe_batch **opened, sieve_error *error)
{
    struct cpu_batch *cpu = calloc(1, sizeof *cpu + most * sizeof *cpu->slots);
    if (!cpu)
        return FAIL(error, SIEVE_NO_MEMORY, "out of memory for a batch of the recording");
    cpu->batch = (struct probe_batch){device, most};
    cpu->pass = pass;
    for (int slot = 0; slot < most; slot++)
        if (!cpu_probe_open(pass->plan, pass->compute, &cpu->slots[slot].block, error)) {
            close_batch(&cpu->batch);
            return false;
        }
    *opened = &cpu->batch;
    return true;
}

static bool load(struct probe_batch *batch, int slot, const struct block_input *input,
                 sieve_error *error)
{
    (void)error;
    struct cpu_batch *cpu = (struct cpu_batch *)batch;
    struct probe_block *block = cpu->slots[slot].block;
    struct block_findings *found = &cpu->slots[slot].findings;
    cpu_probe_filter(block, &input->frames);
    cpu_probe_whiten(block, &found->blanked);
    if (cpu->pass->matches)
        found->spike_count = cpu_probe_match(block, input->shifts, &found->spikes);
    if (cpu->pass->request)
        found->snippet_count =
            cpu_probe_extract(block, cpu->pass->request, input->rank, &found->snippets);
    return true;
}

static bool finish(struct probe_batch *batch, int count, struct block_findings *findings,
                   sieve_error *error)
{
    (void)error;
    for (int slot = 0; slot < count; slot++)
        findings[slot] = ((struct cpu_batch *)batch)->slots[slot].findings;
    return true;
}

static void add_waveform(const struct probe_block *block, const struct waveform_term *term,
                         float *restrict sums)
{
    const struct probe_detection *detection = &block->model->detection;
    const int32_t *channels = sites_channels(block->sites, term->site);
    for (int slot = 0; slot < block->sites->width; slot++, sums += detection->samples) {
        const float *values =
            trace_row(&block->filtered, channels[slot]) + term->frame - detection->before;
#pragma omp simd
        for (int t = 0; t < detection->samples; t++)
            sums[t] += term->weight * values[t];
    }
}

static bool add_waveforms(struct probe_batch *batch, const struct waveform_term *terms,
                          int64_t count, const struct waveform_sums *sums, sieve_error *error)
{
    (void)error;
    const struct cpu_batch *cpu = (struct cpu_batch *)batch;
    const struct probe_model *model = cpu->pass->plan->model;
    const int64_t values = (int64_t)model->preprocessing.sites.width * model->detection.samples;
    for (const struct waveform_term *term = terms; term < terms + count; term++)
        add_waveform(cpu->slots[term->slot].block, term, sums->values + term->unit * values);
    return true;
}

const struct probe_operations cpu_probe_operations = {.open = open_batch,
                                                      .close = close_batch,
                                                      .load = load,
                                                      .finish = finish,
                                                      .add_waveforms = add_waveforms};
