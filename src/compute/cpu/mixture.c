/* The EM pass, and the E-step alone. */
#include "compute/cpu/cpu.h"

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

static struct pass pass_over(const struct points *points, const struct job *job)
{
    const int k = job->mixture->means.count, d = job->mixture->means.columns;
    const int64_t distance_cost = job->mixture->diagonal ? 3L * d : (int64_t)d * d / 2;
    return (struct pass){.rows = &points->host,
                         .span = job->span,
                         .row_cost = k * (distance_cost + 32),
                         .scratch_bytes = job->kernels->scratch_bytes(d, k),
                         .context = job};
}

static void expect_part(const void *context, const struct share *part, double *log_likelihood)
{
    const struct job *job = context;
    *log_likelihood += job->kernels->expect(part, job->mixture, job->span, job->expectations);
}

bool cpu_expect(struct points *points, struct span span, const struct mixture_terms *terms,
                struct expectations *expectations, sieve_error *error)
{
    struct cpu_device *cpu = cpu_of(points->device);
    struct packed_mixture mixture;
    TRY(pack(cpu, terms, &mixture, error));
    const struct job job = {cpu->kernels, &mixture, span, expectations};
    struct pass pass = pass_over(points, &job);
    pass.sums_length = 1;
    pass.work = expect_part;
    expectations->log_likelihood = 0;
    return pass_run(&cpu->team, &pass, &expectations->log_likelihood, error);
}

bool cpu_em_start(struct points *points, const struct mixture_terms *terms, struct em_in_steps *em,
                  sieve_error *error)
{
    struct cpu_device *cpu = cpu_of(points->device);
    em->points = points;
    em->terms = terms;
    TRY(pack(cpu, terms, &em->mixture, error));
    return cpu_start_total(cpu, cpu->kernels->em_sums_length(&em->mixture), error);
}

static void em_part(const void *context, const struct share *part, double *sums)
{
    const struct job *job = context;
    job->kernels->em(part, job->mixture, job->span, job->expectations, sums);
}

bool cpu_em_add(const struct em_in_steps *em, struct span span, const struct expectations *given,
                sieve_error *error)
{
    struct cpu_device *cpu = cpu_of(em->points->device);
    const struct job job = {cpu->kernels, &em->mixture, span, given};
    struct pass pass = pass_over(em->points, &job);
    pass.sums_length = cpu->kernels->em_sums_length(&em->mixture);
    pass.work = em_part;
    double *total = cpu->total.memory;
    if (given)
        total[EM_LOG_LIKELIHOOD] += given->log_likelihood;
    return pass_run(&cpu->team, &pass, total, error);
}

void cpu_em_finish(const struct em_in_steps *em, struct mixture_sums *sums)
{
    const struct cpu_device *cpu = cpu_of(em->points->device);
    cpu->kernels->unpack_em_sums(&em->mixture, em->terms->means, cpu->total.memory, sums);
}

bool cpu_em_pass(struct points *points, struct span span, const struct mixture_terms *terms,
                 struct mixture_sums *sums, sieve_error *error)
{
    struct em_in_steps em;
    TRY(cpu_em_start(points, terms, &em, error));
    TRY(cpu_em_add(&em, span, NULL, error));
    cpu_em_finish(&em, sums);
    return true;
}
