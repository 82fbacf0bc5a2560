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
    .summary = "find nearest neighbours, and label new spikes from curated ones",
    .operands = {"REFERENCES", "QUERIES"},
    .keys = {"knn.references", "knn.queries"},
    .details =
        "Finds the knn.k rows of REFERENCES that are nearest to each row of QUERIES, and\n"
        "writes indices.npy and distances.npy into DIR. Without QUERIES, the references\n"
        "are compared with each other. If REFERENCES is a result folder, or you set\n"
        "knn.labels, the neighbours also vote on a label for each query, which goes into\n"
        "labels.npy. `spikesieve settings knn` lists the settings.\n\n"
        "  spikesieve knn references.npy queries.npy -s knn.k=16 -s cluster.metric=cosine -o out\n"
        "  spikesieve knn monday tuesday.npy -s knn.labels=curated.csv -o tuesday",
    .options = OPTIONS_OF_A_RUN | OPTION_MODEL,
    .run = run,
};
