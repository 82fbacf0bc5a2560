/* A stretch of the recording, with the spikes that were found in it. */
#include "output/report/page.h"
#include "output/report/page_data.h"

/* Of a probe's units, only those that are largest on one of the channels are marked. */
static bool is_marked(const struct page_data *page, int32_t label)
{
    const struct report *report = page->report;
    if (!report->probe)
        return true;
    TRY(label >= 1 && label <= page->unit_count);
    const struct view *view = &page->views[label - 1];
    for (int i = 0; i < report->trace.channels; i++)
        if (report->trace.channel_numbers[i] == view_channel_number(view, view->peak_channel))
            return true;
    return false;
}

json_t *trace_pack(const struct page_data *page)
{
    enum { MOST_MARKS = 2000 };
    const struct report *report = page->report;
    const struct report_trace *trace = &report->trace;
    if (trace->frames == 0)
        return json_null();
    int32_t offsets[MOST_MARKS], labels[MOST_MARKS], count = 0;
    for (int64_t row = trace->first_spike;
         row < report->group.spikes && report->frames[row] < trace->first + trace->frames &&
         count < MOST_MARKS;
         row++) {
        offsets[count] = (int32_t)(report->frames[row] - trace->first);
        labels[count] = report->labels[row];
        count += is_marked(page, labels[count]);
    }
    const double start =
        report->times[trace->first_spike] - page->valid.start -
        (double)(report->frames[trace->first_spike] - trace->first) / report->group.sample_rate;
    return json_pack("{s:o, s:o, s:o, s:o, s:o}", "start", page_number(start),              //
                     "channels", json_integers(trace->channel_numbers, trace->channels),    //
                     "values", page_floats(trace->values, trace->channels * trace->frames), //
                     "offsets", page_counts(offsets, count), "labels", page_counts(labels, count));
}
