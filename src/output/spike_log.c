#include "output/spike_log.h"

#include "output/overwrite.h"

#include <errno.h>
#include <fcntl.h>
#include <stddef.h>
#include <string.h>
#include <unistd.h>

enum { GATHERED_BYTES = 1 << 15 };

struct descriptor {
    int number;
};

static void descriptor_free(const struct descriptor *descriptor)
{
    if (descriptor->number >= 0)
        close(descriptor->number);
}

static struct descriptor open_file(const struct spike_log *log)
{
    return (struct descriptor){
        stream_directory_open(log->folder, log->group_folder, log->name, O_RDWR | O_APPEND)};
}

static void gather(struct spike_log *log, const void *bytes, size_t size)
{
    memcpy(log->bytes + log->held, bytes, size);
    log->held += size;
}

/* Checks the file's header if it has one, and removes an incomplete last record. */
static bool check_file(struct spike_log *log, bool *begun, sieve_error *error)
{
    const struct directory *place = &log->folder->place;
    const off_t start = (off_t)stream_spikes_header_bytes(&log->header);
    const off_t record = (off_t)stream_spikes_record_bytes(&log->header);
    AUTO(descriptor) file = open_file(log);
    const off_t size = file.number < 0 ? -1 : lseek(file.number, 0, SEEK_END);
    struct stream_spikes_header old;
    *begun = size >= start;
    if (size < 0 || (*begun && pread(file.number, &old, sizeof old, 0) != sizeof old))
        return directory_failed(place, error);
    if (*begun &&
        memcmp(&old, &log->header, offsetof(struct stream_spikes_header, sample_rate)) != 0)
        return FAIL(error, SIEVE_BAD_INPUT,
                    "%s: the %s of group %d does not hold this model's spikes; move it away, or "
                    "choose another folder for -o",
                    place->destination, log->name, log->header.group);
    log->count = *begun ? (size - start) / record : 0;
    return ftruncate(file.number, *begun ? start + log->count * record : 0) == 0 ||
           directory_failed(place, error);
}

bool spike_log_open(struct spike_log *log, const double *microvolts, sieve_error *error)
{
    bool begun = false;
    TRY(check_file(log, &begun, error));
    log->room = GATHERED_BYTES + stream_spikes_header_bytes(&log->header) +
                stream_spikes_record_bytes(&log->header);
    log->bytes = TAKE(&log->pool, char, (int64_t)log->room);
    TRY(pool_check(&log->pool, error));
    if (begun)
        return true;
    gather(log, &log->header, sizeof log->header);
    for (int channel = 0; channel < log->header.channels; channel++)
        gather(log, &(double){microvolts ? microvolts[channel] : 0}, sizeof(double));
    return spike_log_flush(log, error);
}

void spike_log_free(struct spike_log *log)
{
    pool_free(&log->pool);
}

bool spike_log_add(struct spike_log *log, const sieve_answer *answer, const void *values,
                   sieve_error *error)
{
    const struct stream_spike spike = {answer->sample, answer->seconds, answer->unit,
                                       answer->probability};
    log->count++;
    gather(log, &spike, sizeof spike);
    gather(log, values, stream_spikes_record_bytes(&log->header) - sizeof spike);
    return log->held < GATHERED_BYTES || spike_log_flush(log, error);
}

/* After a failure the rest is dropped, since it would follow an incomplete record. */
bool spike_log_flush(struct spike_log *log, sieve_error *error)
{
    const size_t size = log->held;
    log->held = 0;
    if (size == 0)
        return true;
    AUTO(descriptor) file = open_file(log);
    for (size_t done = 0; done < size;) {
        const ssize_t written =
            file.number < 0
                ? -1
                : TEMP_FAILURE_RETRY(write(file.number, log->bytes + done, size - done));
        if (written < 0)
            return directory_failed(&log->folder->place, error);
        done += (size_t)written;
    }
    return true;
}
