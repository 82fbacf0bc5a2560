/* Laying a mixture out on the host as struct Mixture describes it. */
#pragma once

#include <algorithm>

#include "e_step.cuh"

/* The patch that holds entry (i, j) of a lower triangle, and the entry's place in it. */
inline int64_t patch_of(int i, int j)
{
    return patches_above(i / 4) + j / 4;
}

inline int place_in_patch(int i, int j)
{
    return 4 * (i % 4) + j % 4;
}

/* Offsets go to the card less the greatest, so that the data's scale costs no digits. */
inline double greatest_offset(const mixture_terms &terms)
{
    return *std::max_element(terms.offsets, terms.offsets + terms.count);
}

/* Writes one component over zeros. */
template <typename Real>
void pack_component(const mixture_terms &terms, int64_t c, const double *mean, int pitch,
                    Real *packed)
{
    const int d = terms.dimensions;
    Real *bias = packed + pitch, *factor = packed + 2 * pitch;
    std::copy_n(mean, d, packed);
    for (int i = 0; i < d; i++) {
        if (terms.diagonal) {
            factor[i] = terms.factors[c * d + i];
            bias[i] = terms.factors[c * d + i] * rounding_shift<Real>(mean[i]);
            continue;
        }
        const double *row = terms.factors + (c * d + i) * d;
        double sum = 0;
        for (int j = 0; j <= i; j++) {
            factor[16 * patch_of(i, j) + place_in_patch(i, j)] = row[j];
            sum += row[j] * rounding_shift<Real>(mean[j]);
        }
        bias[i] = sum;
    }
}

/* The values that a packed mixture takes: whole quads, so that another may follow it. */
inline int64_t packed_length(const mixture_terms &terms, int epochs = 1)
{
    const int64_t k = terms.count;
    return 4 * k * epochs * component_length(divide_up(terms.dimensions, 4), terms.diagonal) +
           round_up(k, 4);
}

/* Packs the components of each epoch in turn, and then their offsets. The mixture that is returned
 * is that of the first epoch, once `packed` has been copied to `card`. `order` lists the
 * components, unless it is null. */
template <typename Real>
Mixture<Real> pack_mixture(const mixture_terms &terms, Real *packed, const Real *card,
                           int epochs = 1, const int32_t *order = nullptr)
{
    const int64_t k = terms.count, d = terms.dimensions;
    const int quads = divide_up(d, 4), length = component_length(quads, terms.diagonal);
    const int64_t first_offset = 4 * length * k * epochs;
    const double greatest = greatest_offset(terms);
    std::fill_n(packed, packed_length(terms, epochs), 0);
    for (int64_t place = 0; place < k; place++) {
        const int64_t c = order ? order[place] : place;
        for (int epoch = 0; epoch < epochs; epoch++)
            pack_component(terms, c, terms.means + (c * epochs + epoch) * d, 4 * quads,
                           packed + 4 * length * (epoch * k + place));
        packed[first_offset + place] = terms.offsets[c] - greatest;
    }

    Mixture<Real> mixture = {};
    mixture.components = {reinterpret_cast<const Quad<Real> *>(card), k, length};
    mixture.offsets = card + first_offset;
    mixture.diagonal = terms.diagonal;
    mixture.slope = 0.5;
    if (terms.freedom > 0) {
        mixture.inverse_freedom = 1 / terms.freedom;
        mixture.slope = (terms.freedom + terms.dimensions) / 2;
    }
    return mixture;
}

/* Packs a mixture, and queues its copy to the card. */
template <typename Real>
Mixture<Real> send_mixture(Gpu &gpu, const mixture_terms &terms, int epochs = 1,
                           const int32_t *order = nullptr)
{
    const int64_t size = packed_length(terms, epochs);
    const Mixture<Real> mixture =
        pack_mixture(terms, gpu.parameters.host.reserve<Real>(size),
                     gpu.parameters.card.reserve<Real>(size), epochs, order);
    gpu.parameters.send<Real>(size, gpu.stream());
    return mixture;
}
