/* A spike is three Gaussian lobes: a small rise, a sharp trough and a slow rebound. The sites lie
 * in two columns, so that four make a tetrode's square. A site sees the spike smaller by the square
 * of its distance from the neuron, and a little later and broader. */
#include "commands/simulate/neuron.h"

#include <math.h>

/* The span of neuron.shape about the trough, in seconds. The lobes have died away at both ends. */
static const double SHAPE_START = -1.5e-3, SHAPE_STEP = 4e-3 / SHAPE_POINTS;

static const double PITCH = 25;                 /* micrometres between sites */
static const double DELAY = 1e-6, BLUR = 0.004; /* for each further micrometre */
static const double SMALLEST_AMPLITUDE = 0.4;   /* of the largest */

/* In micrometres. The sites lie in the plane z = 0. */
struct place {
    double x, y, z;
};

double random_between(struct random *random, double least, double most)
{
    return least + (most - least) * random_uniform(random);
}

static double lobe(double time, double centre, double width)
{
    const double distance = (time - centre) / width;
    return exp(-distance * distance / 2);
}

/* Times are in milliseconds here, and run from narrow interneurons to broad pyramidal cells. */
static void draw_shape(struct random *random, float *shape)
{
    const double width = random_between(random, 0.07, 0.14);
    const double rise = random_between(random, 0, 0.25);
    const double rebound = random_between(random, 0.15, 0.5);
    const double rebound_time = width * random_between(random, 3, 4.5);
    float depth = 0;
    for (int i = 0; i < SHAPE_POINTS; i++) {
        const double time = 1e3 * (SHAPE_START + i * SHAPE_STEP);
        shape[i] = (float)(rise * lobe(time, -2.2 * width, width) - lobe(time, 0, width) +
                           rebound * lobe(time, rebound_time, 0.45 * rebound_time));
        depth = fmaxf(depth, -shape[i]);
    }
    for (int i = 0; i < SHAPE_POINTS; i++)
        shape[i] /= depth;
}

static struct place draw_place(struct random *random, int channels)
{
    const int rows = (channels + 1) / 2;
    struct place place;
    place.x = PITCH * random_between(random, -0.4, 1.4);
    place.y = PITCH * random_between(random, -0.4, rows - 0.6);
    place.z = PITCH * random_between(random, 0.6, 1.2);
    return place;
}

static double distance_to(struct place place, int channel)
{
    const int column = channel % 2, row = channel / 2;
    return hypot(hypot(place.x - PITCH * column, place.y - PITCH * row), place.z);
}

static double nearest_distance(struct place place, int channels)
{
    double nearest = INFINITY;
    for (int channel = 0; channel < channels; channel++)
        nearest = fmin(nearest, distance_to(place, channel));
    return nearest;
}

void neuron_draw(const struct simulate_settings *settings, int unit, struct random *random,
                 struct neuron *neuron)
{
    draw_shape(random, neuron->shape);
    const double rank = (double)unit / (double)larger(settings->units - 1, 1);
    const double first_amplitude = settings->amplitude * pow(SMALLEST_AMPLITUDE, rank);
    const double last_amplitude = first_amplitude * random_between(random, 0.5, 1.5);
    const struct place first = draw_place(random, settings->channels);
    const struct place last = draw_place(random, settings->channels);
    const double first_nearest = nearest_distance(first, settings->channels);
    const double last_nearest = nearest_distance(last, settings->channels);
    for (int channel = 0; channel < settings->channels; channel++) {
        const double distance = distance_to(first, channel);
        const double further = fmin(distance - first_nearest, 4 * PITCH);
        neuron->views[channel] = (struct channel_view){
            .first_gain = first_amplitude * pow(first_nearest / distance, 2),
            .last_gain = last_amplitude * pow(last_nearest / distance_to(last, channel), 2),
            .delay = DELAY * further,
            .stretch = 1 + BLUR * further};
    }
}

static double shape_at(const float *shape, double point)
{
    if (point < 0 || point >= SHAPE_POINTS - 1)
        return 0;
    const int before = (int)point;
    return shape[before] + (point - before) * (shape[before + 1] - shape[before]);
}

void neuron_add_spike(const struct simulate_settings *settings, const struct neuron *neuron,
                      struct spike spike, double *values)
{
    const int trough = settings->samples / 3;
    const double start = -(trough + spike.shift) / settings->sample_rate;
    const double moved = settings->drift * spike.elapsed;
    for (int channel = 0; channel < settings->channels; channel++) {
        const struct channel_view *view = &neuron->views[channel];
        const double gain =
            spike.scale * ((1 - moved) * view->first_gain + moved * view->last_gain);
        const double first = ((start - view->delay) / view->stretch - SHAPE_START) / SHAPE_STEP;
        const double step = 1 / (settings->sample_rate * view->stretch * SHAPE_STEP);
        for (int sample = 0; sample < settings->samples; sample++)
            *values++ += gain * shape_at(neuron->shape, first + sample * step);
    }
}
