#include "cli/cli.h"

#include <inttypes.h>
#include <math.h>

#define FIELD "  %-13s"

static void print_shape(const sieve_content *content)
{
    const char *plural = content->channels == 1 ? "" : "s";
    printf(FIELD "%" PRId64, "holds", content->rows);
    if (content->kind == SIEVE_RECORDING)
        printf(" samples (%.6g s) of a recording on %d channel%s",
               (double)content->rows / content->sample_rate, content->channels, plural);
    else if (content->kind == SIEVE_FEATURES)
        printf(" rows of %d features", content->channels * content->samples);
    else
        printf(" spikes of %d channel%s x %d samples", content->channels, plural, content->samples);
    printf(", %s\n", content->type);
    if (content->kind != SIEVE_RECORDING)
        return;
    if (content->group < 0) {
        printf(FIELD "input.groups or input.probe, to be sorted\n", "needs");
        return;
    }
    printf(FIELD, "channels");
    for (int i = 0; i < content->channels; i++)
        printf("%d%s", content->columns[i], i + 1 < content->channels ? " " : "\n");
}

static void print_gain(const sieve_content *content)
{
    bool alike = true;
    for (int i = 1; content->microvolts && i < content->channels; i++)
        alike &= content->microvolts[i] == content->microvolts[0];
    printf(FIELD, "gain");
    for (int i = 0; content->microvolts && i < (alike ? 1 : content->channels); i++)
        printf("%.6g ", content->microvolts[i]);
    puts(content->microvolts ? "microvolts a count" : "unknown");
}

static void print_content(void *context, const sieve_content *content)
{
    int *shown = context;
    console_clear_bar();
    printf("%s%s\n" FIELD "%s\n", (*shown)++ ? "\n" : "", content->name, "format", content->format);
    if (content->label)
        printf(FIELD "%d (%s)\n", "group", content->group, content->label);
    else if (content->group >= 0)
        printf(FIELD "%d\n", "group", content->group);
    print_shape(content);
    if (content->sample_rate > 0)
        printf(FIELD "%.10g Hz\n", "sample rate", content->sample_rate);
    if (content->kind != SIEVE_FEATURES)
        print_gain(content);
    if (!isnan(content->first_time))
        printf(FIELD "%.6f to %.6f s\n", "times", content->first_time, content->last_time);
    else if (content->kind != SIEVE_RECORDING)
        printf(FIELD "none\n", "times");
}

static bool print_machine(const sieve_settings *settings, sieve_error *error)
{
    sieve_machine machine;
    if (!sieve_machine_describe(settings, &machine, error))
        return false;
    printf("spikesieve %s\n" FIELD "%s\n" FIELD "%d\n" FIELD "%s\n", sieve_version(),
           "instructions", machine.instructions, "threads", machine.threads, "CUDA module",
           *machine.gpu_module ? machine.gpu_module : "none");
    printf(FIELD "%s%s\n", "GPU",
           *machine.gpu ? machine.gpu : "none: ", *machine.gpu ? "" : machine.no_gpu.message);
    return true;
}

static bool run(const struct request *request, sieve_error *error)
{
    int shown = 0;
    return sieve_contents_visit(request->settings, print_content, &shown, request->observer,
                                error) &&
           (shown > 0 || print_machine(request->settings, error));
}

const struct command INFO_COMMAND = {
    .name = "info",
    .summary = "show what files hold, or what this machine offers",
    .operands = {"INPUT"},
    .details = "Shows what INPUT holds and how `sort` would divide it into groups, without\n"
               "sorting it. Without INPUT, it shows the version, and the processor, threads and\n"
               "GPU that a sort could use.\n\n"
               "  spikesieve info TT3.ntt",
    .options = OPTION_PRM | OPTION_SET,
    .repeated_operand = 1,
    .run = run,
};
