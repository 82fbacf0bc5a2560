/* Every operation against a plain reference, and for the same bytes at any thread count.
 *
 *     test_operations          on the CPU: with each instruction set that it has, and shared out
 *     test_operations gpu      on the GPU: whole, shared out and capped; status 77 without one
 *     test_operations gpu-once the same without the repeats, for a memory checker
 *     test_operations gpu-small on one whole GPU, and with few rows, for a race detector
 *
 * A further argument picks cases by a pattern, such as 'lloyd*'. */
#include "cases.h"
#include "compute/blas_hold.h"
#include "mock_gpu.h"

#include "compute/cpu/kernels.h"
#include "compute/multi_gpu/multi_gpu.h"

#include <string.h>

enum { SKIPPED = 77 };

/* The same one twice at the end, for repeatability from run to run. */
static const int thread_counts[] = {1, 2, 5, 5};

/* Without a GPU the cards are mocks. Each cap is too small for the larger shapes. */
static const struct compute_settings on_cpu[] = {
    {.device = DEVICE_CPU, .instructions = ISA_BASELINE},
    {.device = DEVICE_CPU, .instructions = ISA_AVX2},
    {.device = DEVICE_CPU, .instructions = ISA_AVX512},
    {.device = DEVICE_CPU, .gpus.count = 2},
    {.device = DEVICE_CPU, .gpus.count = 1, .gpu_memory = 3e-5},
    {.device = DEVICE_CPU, .gpus.count = 3, .gpu_memory = 3e-4, .m_step = DEVICE_CPU},
};
static const struct compute_settings on_gpu[] = {
    {.device = DEVICE_GPU, .m_step = DEVICE_GPU},
    {.device = DEVICE_GPU, .m_step = DEVICE_CPU},
    {.device = DEVICE_GPU, .gpus = {2, {0, 0}}},
    {.device = DEVICE_GPU, .gpu_memory = 1e-3},
};

static bool use_gpu, once, small;
static char place[256];

static void open_for_test(const struct compute_settings *settings, struct open_device *opened)
{
    sieve_error error;
    if (use_gpu || settings->gpus.count == 0) {
        assert_succeeds(device_open(settings, NULL, NULL, opened, &error), error);
        assert_int_equal(opened->device->is_gpu, use_gpu);
        return;
    }
    const struct gpu_request request = {0, (int64_t)(settings->gpu_memory * 1e9),
                                        settings->precision, settings->threads, 1};
    struct open_device cards[MOST_GPUS] = {0};
    for (int i = 0; i < settings->gpus.count; i++)
        assert_succeeds(sieve_cuda_open(BACKEND_VERSION, &request, &cards[i].device, &error) ==
                            GPU_OPENED,
                        error);
    assert_succeeds(multi_gpu_open(settings, cards, settings->gpus.count, opened, &error), error);
}

static bool is_shared(const struct compute_settings *settings)
{
    return settings->gpus.count > 0 || settings->gpu_memory > 0;
}

/* One device serves all shapes in turn, so that nothing may linger from an earlier call. */
static void run_shapes(operation_case *run, struct compute_settings settings)
{
    uint64_t digests[32] = {0};
    const int repeats = once ? 1 : is_shared(&settings) ? 2 : LENGTH(thread_counts) - !use_gpu;
    for (int repeat = 0; repeat < repeats; repeat++) {
        settings.threads = thread_counts[repeat];
        AUTO(open_device) opened = {0};
        open_for_test(&settings, &opened);
        for (int index = 0, more = true; more; index++) {
            assert_true(index < LENGTH(digests));
            snprintf(place, sizeof place, "shape %d, %s, %s, %d threads, cap %g GB%s", index,
                     opened.device->name, settings.precision ? "double" : "single",
                     settings.threads, settings.gpu_memory,
                     settings.m_step == DEVICE_CPU ? ", M-step on the host" : "");
            struct trial trial = trial_start(opened.device, settings.precision);
            trial.repeat = repeat > 0;
            trial.small = small;
            more = run(&trial, index);
            trial_end(&trial);
            if (repeat == 0)
                digests[index] = trial.digest;
            assert_int_equal(trial.digest, digests[index]);
        }
    }
}

static void run_case(void **state)
{
    operation_case *run = (operation_case *)*state;
    for (int i = 0; i < (small ? 1 : use_gpu ? LENGTH(on_gpu) : LENGTH(on_cpu)); i++)
        for (int precision = PRECISION_SINGLE; precision <= PRECISION_DOUBLE; precision++) {
            struct compute_settings settings = use_gpu ? on_gpu[i] : on_cpu[i];
            settings.precision = precision;
            /* The ways of sharing take the precisions in turn. */
            if (kernels_choose(&settings) && (!is_shared(&settings) || precision == i % 2))
                run_shapes(run, settings);
        }
    place[0] = 0;
}

static int report_place(void **state)
{
    (void)state;
    if (place[0])
        print_error("Failed at %s\n", place);
    return 0;
}

#define CASE(name)                                                                                 \
    {                                                                                              \
#name, run_case, NULL, report_place, (void *)name##_case                                   \
    }

int main(int argc, char **argv)
{
    HOLD_BLAS;
    small = argc > 1 && strcmp(argv[1], "gpu-small") == 0;
    once = small || (argc > 1 && strcmp(argv[1], "gpu-once") == 0);
    use_gpu = once || (argc > 1 && strcmp(argv[1], "gpu") == 0);
    if (argc > 1 + use_gpu)
        cmocka_set_test_filter(argv[1 + use_gpu]);
    if (use_gpu) {
        AUTO(open_device) opened = {0};
        sieve_error error;
        if (!device_open(&on_gpu[0], NULL, NULL, &opened, &error)) {
            printf("Skipped: %s\n", error.message);
            return SKIPPED;
        }
    }
    const struct CMUnitTest tests[] = {
        CASE(gram),
        CASE(householder),
        CASE(project),
        CASE(align),
        CASE(label_sums),
        CASE(seeding),
        CASE(seeding_copies),
        CASE(lloyd),
        CASE(lloyd_far),
        CASE(lloyd_steps),
        CASE(lloyd_ties),
        CASE(mixture),
        CASE(hard_assignment),
        CASE(em_jobs),
        CASE(classify),
        CASE(classify_metric),
        CASE(isolation),
        CASE(neighbours),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
