/* Stands in for libFuzzer's main: runs a target on each file that the patterns match. */
#include "base/mapped_file.h"
#include "harness.h"

#include <glob.h>

int main(int count, char **arguments)
{
    glob_t found = {0};
    bool replayed = count > 1;
    for (int i = 1; replayed && i < count; i++)
        replayed = glob(arguments[i], i > 1 ? GLOB_APPEND : 0, NULL, &found) == 0;
    for (size_t i = 0; replayed && i < found.gl_pathc; i++) {
        AUTO(mapped_file) input = {0};
        sieve_error error;
        fprintf(stderr, "%s\n", found.gl_pathv[i]);
        replayed = mapped_file_open(found.gl_pathv[i], &input, &error) &&
                   LLVMFuzzerTestOneInput(input.bytes, input.size) == 0;
    }
    globfree(&found);
    return !replayed;
}
