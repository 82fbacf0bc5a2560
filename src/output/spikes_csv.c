#include "output/spikes_csv.h"

#include "base/plain_locale.h"
#include "base/print_number.h"
#include "types/matrix.h"

#include <omp.h>

/* The threads take turns to write what they have printed, so more of them would only wait. */
enum { PIECE_LINES = 16384, MOST_LINE_BYTES = 4 * (PRINT_MOST_BYTES + 1), MOST_THREADS = 6 };

static char *print_lines(char *to, const struct spikes_csv *spikes, int64_t first, int64_t end)
{
    USE_PLAIN_LOCALE; /* each thread has its own */
    for (int64_t row = first; row < end; row++) {
        to = print_integer(to, row);
        *to++ = ',';
        if (spikes->timestamps)
            to = print_integer(to, spikes->timestamps[row]);
        else if (spikes->times)
            to = print_seconds(to, spikes->times[row]);
        *to++ = ',';
        to = print_integer(to, spikes->labels[row]);
        *to++ = ',';
        to = print_fixed(to, spikes->probabilities[row], 4);
        *to++ = '\n';
    }
    return to;
}

bool spikes_csv_write(FILE *file, const void *content)
{
    const struct spikes_csv *spikes = content;
    const int threads =
        (int)smaller(smaller(spikes->threads, MOST_THREADS), spikes->count / PIECE_LINES + 1);
    const int64_t room = smaller(spikes->count, PIECE_LINES) * MOST_LINE_BYTES;
    AUTO(pool) pool = {0};
    char *texts = TAKE(&pool, char, room *threads);
    TRY(texts);
    fputs("row,timestamp,unit,probability\n", file);
#pragma omp parallel for ordered schedule(dynamic) num_threads(threads)
    for (int64_t first = 0; first < spikes->count; first += PIECE_LINES) {
        char *text = texts + room * omp_get_thread_num();
        const char *end =
            print_lines(text, spikes, first, smaller(first + PIECE_LINES, spikes->count));
#pragma omp ordered
        fwrite(text, 1, (size_t)(end - text), file);
    }
    return true;
}
