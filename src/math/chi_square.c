#include "math/chi_square.h"

static const double NEGLIGIBLE_TAIL = 1e-12;

/* With h = x / 2 and a = freedom / 2, Q(a + 1) = Q(a) + h^a e^-h / Gamma(a + 1), which climbs from
 * Q(0) = 0 or from Q(1/2) = erfc(sqrt(h)). */
static double exact_tail(int freedom, double x)
{
    const double h = x / 2;
    const int odd = freedom % 2;
    double tail = odd ? erfc(sqrt(h)) : 0;
    double term = exp(-h) * (odd ? M_2_SQRTPI * sqrt(h) : 1);
    for (int reached = odd; reached < freedom; reached += 2) {
        tail += term;
        term *= x / (reached + 2);
    }
    return tail;
}

void tail_table_fill(struct tail_table *table, int freedom)
{
    int end = freedom;
    while (exact_tail(freedom, end) > NEGLIGIBLE_TAIL)
        end++;
    table->negligible = (float)end;
    table->steps_per_root = (float)(TAIL_STEPS / sqrt(end));
    for (int step = 0; step <= TAIL_STEPS + 1; step++) {
        const double root = step / (double)table->steps_per_root;
        table->values[step] = (float)exact_tail(freedom, root * root);
    }
}
