/* The steps of compute/probe/block.h in their order, and the vector operations that they call. */
#include "compute/cpu/probe/block.h"

#include <stdlib.h>

void block_add_waveform(const struct probe_block *block, const struct trace_rows *rows,
                        const struct waveform_factors *waveform, float amplitude)
{
    cpu_block_of(block)->kernels->add_waveform(rows, waveform, amplitude);
}

void block_project(const struct probe_block *block, const struct trace_rows *rows,
                   const float *temporal_basis, int count)
{
    cpu_block_of(block)->kernels->project(rows, temporal_basis, count,
                                          block->model->detection.samples, block->products);
}

void block_fit_options(const struct probe_block *block, int count, int first)
{
    const struct cpu_block *cpu = cpu_block_of(block);
    const struct pursuit *pursuit = &block->pursuit;
    for (struct fit *option = pursuit->options; option < pursuit->options + count; option++) {
        const int template_id = option->template_id;
        const struct trace_rows rows =
            block_window(block, pursuit->placed[template_id].site, first);
        const struct waveform_factors waveform = fit_waveform(block, template_id, 0);
        float scores[SCORE_LAGS];
        cpu->kernels->score(&rows, &waveform, cpu->scoring, scores);
        *option = fit_from_scores(block, template_id, first, scores);
    }
}

int cpu_probe_match(struct probe_block *block, const float *shifts,
                    const struct matched_spike **spikes)
{
    if (shifts) {
        for (int template_id = 0; template_id < block->model->bank.count; template_id++)
            placement_place(block, template_id, shifts[template_id]);
        placement_list_candidates(block);
    }
    for (int round = 0; round < PURSUIT_ROUNDS; round++) {
        cpu_block_find_peaks(block, SCREENING_LEVEL);
        pursuit_round(block, round);
    }
    qsort(block->pursuit.fits, block->pursuit.count, sizeof(struct fit), pursuit_by_time);
    describe_spikes(block);
    *spikes = block->spikes;
    return block->spike_count;
}

int cpu_probe_extract(struct probe_block *block, const struct snippet_request *request, float rank,
                      const struct snippet **snippets)
{
    cpu_block_find_peaks(block, LEARNING_LEVEL);
    extract_list_events(block);
    qsort(block->events, block->event_count, sizeof *block->events, extract_by_time);
    extract_snippets(block, request, rank);
    *snippets = block->snippets;
    return block->snippet_count;
}
