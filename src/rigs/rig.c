#include "rigs/rig.h"

#include "base/observer.h"
#include "base/plain_locale.h"
#include "rigs/connection.h"
#include "types/detection_parameters.h"

#include <inttypes.h>
#include <string.h>

/* In seconds: between attempts to connect, and of silence before it is reported. */
static const double RETRY = 0.25, SILENCE = 1;

/* After so many, only the 100th jump is reported, the 1,000th and so on. */
enum { JUMPS_TOLD = 10 };

bool rig_open(struct rig *rig, sieve_error *error)
{
    static const struct rig_protocol *const protocols[] = {[SOURCE_OPEN_EPHYS] =
                                                               &open_ephys_protocol,
                                                           [SOURCE_INTAN] = &intan_protocol,
                                                           [SOURCE_SPIKEGLX] = &spikeglx_protocol};
    rig->protocol = protocols[rig->settings->source];
    TRY(address_resolve(rig->settings, &rig->address, error));
    if (rig->address.port == 0)
        return FAIL(error, SIEVE_BAD_SETTING, "stream.address: no program listens on port 0");
    rig->name = pool_print(&rig->pool, "%s at %s:%d", rig->protocol->program, rig->address.host,
                           rig->address.port);
    return pool_check(&rig->pool, error);
}

static void disconnect(struct rig *rig)
{
    if (rig->state)
        rig->protocol->close(rig);
    rig->state = NULL;
    rig->delivering = false;
    rig->offered = (struct rig_layout){0};
    pool_free(&rig->connection_pool);
}

void rig_free(struct rig *rig)
{
    disconnect(rig);
    pool_free(&rig->pool);
}

bool rig_offer(struct rig *rig, double channels, double sample_rate, enum dtype dtype,
               double microvolts, sieve_error *error)
{
    if (!(channels >= 1 && channels <= RECORDING_MOST_CHANNELS &&
          sample_rate >= RECORDING_LOWEST_RATE && sample_rate <= RECORDING_HIGHEST_RATE))
        return FAIL(error, SIEVE_BAD_INPUT,
                    "offers %g channels at %g Hz, and spikes are sought in 1 to %d channels at %d "
                    "to %d Hz; choose the wide-band electrode channels there",
                    channels, sample_rate, RECORDING_MOST_CHANNELS, RECORDING_LOWEST_RATE,
                    RECORDING_HIGHEST_RATE);
    rig->offered = (struct rig_layout){(int)channels, sample_rate, dtype,
                                       TAKE(&rig->connection_pool, double, (int)channels), NULL};
    for (int i = 0; rig->offered.microvolts && i < rig->offered.channels; i++)
        rig->offered.microvolts[i] = microvolts;
    return pool_check(&rig->connection_pool, error);
}

/* The models are valid only for the same electrodes, so a rig that reconnects must not have
 * changed. */
static bool take_layout(struct rig *rig, sieve_error *error)
{
    struct rig_layout *layout = &rig->layout;
    const struct rig_layout *offered = &rig->offered;
    const size_t count = (size_t)offered->channels;
    if (layout->channels == 0) {
        *layout = *offered;
        layout->microvolts =
            pool_copy(&rig->pool, offered->microvolts, layout->channels, sizeof(double));
        layout->contacts =
            pool_copy(&rig->pool, offered->contacts, layout->channels, sizeof(struct contact));
    }
    TRY(pool_check(&rig->pool, error));
    if (offered->channels == layout->channels &&
        fabs(offered->sample_rate / layout->sample_rate - 1) < 1e-3 &&
        (!layout->contacts || !offered->contacts ||
         !memcmp(layout->contacts, offered->contacts, count * sizeof *layout->contacts)))
        return true;
    return FAIL(error, SIEVE_BAD_INPUT,
                "has come back with other electrodes or another rate (%d channels at %g Hz, after "
                "%d at %g Hz); restore them, or start a new stream",
                offered->channels, offered->sample_rate, layout->channels, layout->sample_rate);
}

static void report_jump(struct rig *rig, int64_t first)
{
    const double power = log10((double)++rig->jumps);
    if (rig->jumps > JUMPS_TOLD && power != floor(power))
        return;
    if (first > rig->next)
        observer_note(rig->observer,
                      "%s: a gap of %" PRId64 " samples (%.3g s) from sample %" PRId64 " on",
                      rig->name, first - rig->next,
                      (double)(first - rig->next) / rig->layout.sample_rate, rig->next);
    else
        observer_note(rig->observer,
                      "%s: has restarted, and counts from sample %" PRId64 " after %" PRId64,
                      rig->name, first, rig->next);
    if (rig->jumps >= JUMPS_TOLD)
        observer_note(rig->observer, "%s: %" PRId64 " gaps and restarts so far", rig->name,
                      rig->jumps);
}

static bool take_block(struct rig *rig, struct rig_block *block, sieve_error *error)
{
    const bool first = rig->layout.channels == 0;
    TRY(rig->delivering || take_layout(rig, error));
    if (first)
        observer_note(rig->observer, "%s: %d channels at %g Hz, from sample %" PRId64, rig->name,
                      rig->layout.channels, rig->layout.sample_rate, block->first);
    else if (rig->trouble[0])
        observer_note(rig->observer, "%s: is sending again", rig->name);
    block->jumps = first || block->first != rig->next;
    if (block->jumps && !first)
        report_jump(rig, block->first);
    rig->delivering = true;
    rig->trouble[0] = '\0';
    rig->next = block->first + block->count;
    rig->last_block = clock_seconds();
    return true;
}

static void report_trouble(struct rig *rig, const char *trouble)
{
    if (strncmp(rig->trouble, trouble, sizeof rig->trouble - 1) == 0)
        return;
    snprintf(rig->trouble, sizeof rig->trouble, "%.255s", trouble);
    observer_note(rig->observer, "%s: %s, so the stream waits. %s", rig->name, rig->trouble,
                  rig->protocol->advice);
}

static bool connect_and_read(struct rig *rig, double deadline, struct rig_block *block,
                             sieve_error *error)
{
    if (!rig->state) {
        descriptor_await(-1, 0, fmin(deadline, rig->next_attempt));
        if (clock_seconds() < rig->next_attempt)
            return true;
        rig->state = pool_take(&rig->connection_pool, 1, rig->protocol->state_size);
        TRY(pool_check(&rig->connection_pool, error) && rig->protocol->connect(rig, error));
        rig->last_block = clock_seconds();
    }
    TRY(rig->protocol->read(rig, deadline, block, error));
    if (block->count > 0)
        return take_block(rig, block, error);
    if (clock_seconds() > rig->last_block + SILENCE)
        report_trouble(rig, "no samples are coming");
    return true;
}

bool rig_read(struct rig *rig, double seconds, struct rig_block *block, sieve_error *error)
{
    USE_PLAIN_LOCALE;
    *block = (struct rig_block){0};
    if (connect_and_read(rig, clock_seconds() + seconds, block, error))
        return true;
    *block = (struct rig_block){0};
    disconnect(rig);
    if (error->status != SIEVE_SYSTEM) {
        error_prefix(error, "%s", rig->name);
        return false;
    }
    report_trouble(rig, error->message);
    rig->next_attempt = clock_seconds() + RETRY;
    return true;
}
