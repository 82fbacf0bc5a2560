/* stream.address, as it is resolved. Nothing is connected to. */
#include "../check.h"
#include "rigs/address.h"

static void expect(enum stream_source source, const char *text, const char *host, int port)
{
    const struct stream_settings settings = {.source = source, .address = text};
    struct address address;
    sieve_error error;
    assert_succeeds(address_resolve(&settings, &address, &error), error);
    assert_string_equal(address.host, host);
    assert_int_equal(address.port, port);
}

static void the_default_is_the_programs_port_on_this_machine(void **state)
{
    (void)state;
    expect(SOURCE_OPEN_EPHYS, NULL, "127.0.0.1", 5556);
    expect(SOURCE_INTAN, NULL, "127.0.0.1", 5000);
    expect(SOURCE_SPIKEGLX, NULL, "127.0.0.1", 4142);
}

static void either_part_may_be_left_out(void **state)
{
    (void)state;
    expect(SOURCE_INTAN, "rig-2.example", "rig-2.example", 5000);
    expect(SOURCE_INTAN, "192.0.2.7", "192.0.2.7", 5000);
    expect(SOURCE_INTAN, "6000", "127.0.0.1", 6000);
    expect(SOURCE_INTAN, ":6000", "127.0.0.1", 6000);
    expect(SOURCE_OPEN_EPHYS, "tcp://localhost:5558", "localhost", 5558);
}

static void anything_else_is_refused(void **state)
{
    (void)state;
    const char *const texts[] = {"rig:65536", "rig:-1", "rig:50x", "a;b:1", "ipc:///a", "*:5556"};
    for (int i = 0; i < LENGTH(texts); i++) {
        const struct stream_settings settings = {.source = SOURCE_INTAN, .address = texts[i]};
        sieve_error error;
        assert_false(address_resolve(&settings, &(struct address){0}, &error));
        assert_int_equal(error.status, SIEVE_BAD_SETTING);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_default_is_the_programs_port_on_this_machine),
        cmocka_unit_test(either_part_may_be_left_out),
        cmocka_unit_test(anything_else_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
