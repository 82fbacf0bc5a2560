#include "model/units.h"

#include <strings.h>

enum { MOST_VERDICTS = 8 };

bool verdict_parse(const char *name, sieve_verdict *verdict)
{
    for (int i = 0; i < MOST_VERDICTS; i++)
        if (strcasecmp(name, sieve_verdict_name(i)) == 0) {
            *verdict = i;
            return true;
        }
    return false;
}
