/* The EM pass, and the E-step alone. */
#include "compute/cpu/cpu.h"

#include <omp.h>
#include <stdlib.h>

struct job {
    const struct kernels *kernels;
    const struct packed_mixture *mixture;
    struct span span;
    const struct expectations *expectations;
};

static bool pack(struct cpu_device *cpu, const struct mixture_terms *terms,
                 struct packed_mixture *mixture, sieve_error *error)
{
    TRY(buffer_reserve(&cpu->operands, cpu->kernels->mixture_bytes(terms), error));
    *mixture = cpu->kernels->pack_mixture(terms, cpu->operands.memory);
    return true;
}

static struct pass pass_over(const struct matrix *rows, const struct job *job)
{
    const int k = job->mixture->means.count, d = job->mixture->means.columns;
    const int64_t distance_cost = job->mixture->diagonal ? 3L * d : (int64_t)d * d / 2;
    return (struct pass){.rows = rows,
                         .span = job->span,
                         .row_cost = k * (distance_cost + 32),
                         .scratch_bytes = job->kernels->scratch_bytes(d, k),
                         .context = job};
}

static void expect_part(const void *context, const struct row_block *part, double *log_likelihood)
{
    const struct job *job = context;
    *log_likelihood += job->kernels->expect(part, job->mixture, job->span, job->expectations);
}

bool cpu_expect(const struct device_array *points, struct span span,
                const struct mixture_terms *terms, struct expectations *expectations,
                sieve_error *error)
{
    struct cpu_device *cpu = cpu_of(points->device);
    struct packed_mixture mixture;
    TRY(pack(cpu, terms, &mixture, error));
    const struct job job = {cpu->kernels, &mixture, span, expectations};
    struct pass pass = pass_over(&cpu_array_of(points)->matrix, &job);
    pass.sums_length = 1;
    pass.work = expect_part;
    expectations->log_likelihood = 0;
    return pass_run(&cpu->team, &pass, &expectations->log_likelihood, error);
}

bool cpu_em_start(struct cpu_device *cpu, const struct device_array *points,
                  const struct mixture_terms *terms, struct em_in_steps *em, sieve_error *error)
{
    em->cpu = cpu;
    em->rows = &cpu_array_of(points)->matrix;
    em->terms = terms;
    TRY(pack(cpu, terms, &em->mixture, error));
    return cpu_start_total(cpu, cpu->kernels->em_sums_length(&em->mixture), error);
}

static void em_part(const void *context, const struct row_block *part, double *sums)
{
    const struct job *job = context;
    job->kernels->em(part, job->mixture, job->span, job->expectations, sums);
}

bool cpu_em_add(const struct em_in_steps *em, struct span span, const struct expectations *given,
                sieve_error *error)
{
    struct cpu_device *cpu = em->cpu;
    const struct job job = {cpu->kernels, &em->mixture, span, given};
    struct pass pass = pass_over(em->rows, &job);
    pass.sums_length = cpu->kernels->em_sums_length(&em->mixture);
    pass.work = em_part;
    double *total = cpu->total.memory;
    if (given)
        total[EM_LOG_LIKELIHOOD] += given->log_likelihood;
    return pass_run(&cpu->team, &pass, total, error);
}

void cpu_em_finish(const struct em_in_steps *em, struct mixture_sums *sums)
{
    const struct cpu_device *cpu = em->cpu;
    cpu->kernels->unpack_em_sums(&em->mixture, em->terms->means, cpu->total.memory, sums);
}

static bool run_job(struct cpu_device *cpu, struct em_job *job, sieve_error *error)
{
    struct em_in_steps em;
    TRY(cpu_em_start(cpu, job->points, &job->terms, &em, error));
    TRY(cpu_em_add(&em, job->span, NULL, error));
    cpu_em_finish(&em, &job->sums);
    return true;
}

static bool open_single_threads(struct cpu_device *cpu, sieve_error *error)
{
    if (cpu->single_threads)
        return true;
    cpu->single_threads = calloc(cpu->device.threads, sizeof *cpu->single_threads);
    if (!cpu->single_threads)
        return FAIL(error, SIEVE_NO_MEMORY, "out of memory while starting threads");

    return true;
}

/* The threads share a lone job's rows, and otherwise take whole jobs. The bytes are the same. */
bool cpu_em_pass(struct em_job *jobs, int count, sieve_error *error)
{
    struct cpu_device *cpu = cpu_of(jobs->points->device);
    if (count == 1)
        return run_job(cpu, jobs, error);
    TRY(open_single_threads(cpu, error));
    bool done = true;
#pragma omp parallel for schedule(dynamic) reduction(&& : done) num_threads(cpu->device.threads)
    for (int i = 0; i < count; i++) {
        sieve_error shortage;
        struct cpu_device *own = &cpu->single_threads[omp_get_thread_num()];
        own->kernels = cpu->kernels;
        own->team.threads = 1;
        done = run_job(own, &jobs[i], &shortage) && done;
    }
    return done || FAIL(error, SIEVE_NO_MEMORY, "out of memory in a pass of EM");
}
