#include "../check.h"

#include "compute/device.h"

#include <string.h>

static void a_small_job_stays_on_the_cpu(void **state)
{
    (void)state;
    const struct compute_settings settings = {.precision = PRECISION_DOUBLE, .threads = 3};
    AUTO(open_device) opened = {0};
    sieve_error error;
    assert_succeeds(
        device_open(&settings, &(struct job_cost){.multiply_adds = {1e9}}, NULL, &opened, &error),
        error);
    assert_false(opened.device->is_gpu);
    assert_int_equal(opened.device->precision, PRECISION_DOUBLE);
    assert_int_equal(opened.device->threads, 3);
}

static void a_large_job_gets_the_gpu_if_there_is_one(void **state)
{
    (void)state;
    AUTO(open_device) demanded = {0};
    AUTO(open_device) chosen = {0};
    sieve_error error;
    const bool has_gpu = device_open(&(struct compute_settings){.device = DEVICE_GPU}, NULL, NULL,
                                     &demanded, &error);
    if (!has_gpu) {
        assert_int_equal(error.status, SIEVE_DEVICE);
        assert_null(demanded.device);
    }
    assert_succeeds(device_open(&(struct compute_settings){0},
                                &(struct job_cost){.multiply_adds = {1e15}}, NULL, &chosen, &error),
                    error);
    assert_int_equal(chosen.device->is_gpu, has_gpu);
}

static void a_gpu_m_step_on_the_cpu_is_refused(void **state)
{
    (void)state;
    const struct compute_settings settings = {.device = DEVICE_CPU, .m_step = DEVICE_GPU};
    AUTO(open_device) opened = {0};
    sieve_error error;
    assert_false(device_open(&settings, NULL, NULL, &opened, &error));
    assert_int_equal(error.status, SIEVE_BAD_SETTING);
    assert_non_null(strstr(error.message, "compute.m_step"));
}

static void an_instruction_set_is_used_or_refused(void **state)
{
    (void)state;
    static const char *const names[] = {
        [ISA_BASELINE] = "baseline", [ISA_AVX2] = "AVX2", [ISA_AVX512] = "AVX-512"};
    for (int instructions = ISA_BASELINE; instructions <= ISA_AVX512; instructions++) {
        const struct compute_settings settings = {.instructions = instructions};
        AUTO(open_device) opened = {0};
        sieve_error error;
        if (device_open(&settings, NULL, NULL, &opened, &error)) {
            assert_string_equal(opened.device->name, names[instructions]);
        } else {
            assert_int_not_equal(instructions, ISA_BASELINE);
            assert_int_equal(error.status, SIEVE_BAD_SETTING);
            assert_non_null(strstr(error.message, names[instructions]));
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_small_job_stays_on_the_cpu),
        cmocka_unit_test(a_large_job_gets_the_gpu_if_there_is_one),
        cmocka_unit_test(a_gpu_m_step_on_the_cpu_is_refused),
        cmocka_unit_test(an_instruction_set_is_used_or_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
