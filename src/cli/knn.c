#include "cli/cli.h"

#include <inttypes.h>

static void print_summary(const sieve_neighbours *found)
{
    double nearest = 0, farthest = 0, votes = 0;
    for (int64_t query = 0; query < found->queries; query++) {
        nearest += found->distances[query * found->count];
        farthest += found->distances[(query + 1) * found->count - 1];
        votes += found->votes ? found->votes[query] : 0;
    }
    const double share = found->queries > 0 ? 1 / (double)found->queries : 0;
    printf("   queries     k  mean_nearest  mean_farthest%s\n", found->votes ? "  mean_vote" : "");
    printf("%10" PRId64 " %5d %13.6g %14.6g", found->queries, found->count, share * nearest,
           share * farthest);
    if (found->votes)
        printf(" %10.4f", share * votes);
    putchar('\n');
}

static bool run(const struct request *request, sieve_error *error)
{
    sieve_neighbours *found =
        sieve_knn(request->settings, request->given & OPTION_FORCE, request->observer, error);
    if (!found)
        return false;
    console_clear_bar();
    print_summary(found);
    sieve_neighbours_free(found);
    return true;
}

const struct command KNN_COMMAND = {
    .name = "knn",
    .summary = "find exact nearest neighbours, and label new spikes from a curated set",
    .operands = {"REFERENCES", "QUERIES"},
    .keys = {"knn.references", "knn.queries"},
    .details =
        "Finds the knn.k rows of REFERENCES that are nearest to each row of QUERIES or, with no\n"
        "QUERIES, to each other. Writes indices.npy and distances.npy into DIR and, given\n"
        "knn.labels, the neighbours' vote as labels.npy. REFERENCES may be a result folder: its\n"
        "model then turns QUERIES into features, and its labels vote. cluster.metric chooses the\n"
        "distance. `spikesieve settings knn` lists the keys.\n\n"
        "  spikesieve knn references.npy queries.npy -s knn.k=16 -s cluster.metric=cosine -o out\n"
        "  spikesieve knn monday tuesday.npy -s knn.labels=curated.csv -o tuesday",
    .options = OPTIONS_OF_A_RUN | OPTION_MODEL,
    .run = run,
};
