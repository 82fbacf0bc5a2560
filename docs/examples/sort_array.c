/* Clusters points that are in memory, writes no file, and prints the centres.
 *
 *     cc sort_array.c $(pkg-config --cflags --libs spikesieve) -o sort_array
 */
#include <inttypes.h>
#include <spikesieve.h>

static const float POINTS[][2] = {{0, 1}, {1, 0}, {2, 2}, {8, 9}, {9, 10}, {10, 8}, {9, 9}};

static bool cluster(const sieve_settings *settings, sieve_error *error)
{
    const sieve_array array = {POINTS, "float32", .rank = 2,
                               .shape = {sizeof POINTS / sizeof *POINTS, 2}};
    sieve_result *result = sieve_sort_array(&array, settings, false, NULL, error);
    if (!result)
        return false;
    const sieve_group group = sieve_result_group(result, 0);
    const double *centre = group.templates;
    for (int i = 0; i < group.unit_count; i++, centre += 2)
        printf("%" PRId64 " points about (%.1f, %.1f)\n", group.units[i].spikes, centre[0],
               centre[1]);
    sieve_result_free(result);
    return true;
}

int main(void)
{
    sieve_error error;
    sieve_settings *settings = sieve_settings_create(&error);
    const bool done = settings && sieve_settings_set(settings, "cluster.k", "2", &error) &&
                      sieve_settings_set(settings, "cluster.method", "kmeans", &error) &&
                      cluster(settings, &error);
    if (!done)
        fprintf(stderr, "%s\n", error.message);
    sieve_settings_free(settings);
    return done ? 0 : 1;
}
