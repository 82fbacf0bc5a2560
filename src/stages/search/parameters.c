#include "stages/search/parameters.h"

const struct search_parameters search_parameters = {
    /* This bounds the search's time. Runs keep the short intervals that show a refractory period.
     */
    .sample.most_rows = 1 << 16,
    .sample.run_rows = 64,
    .sample.fewest_epoch_rows = 25,
    /* The first components need only lie near the neurons. Splitting, on all the rows, finds those
     * that they miss. */
    .sample.thinning = 4,
    .sample.fewest_thinned_rows = 5000,
    /* Nearly the least values, so that a few repeated timestamps or blank rows do not hide them. */
    .sample.dead_time_quantile = 0.002,
    .sample.threshold_quantile = 0.01,

    /* A tetrode seldom has more neurons. Splitting finds any further ones. */
    .fit.most_first_components = 40,
    .fit.rows_per_first_component = 50,
    /* No fit runs to convergence, since the next merge or split would undo that work. */
    .fit.first_lloyd = 5,
    .fit.first_em = 4,
    .fit.after_drift = 2,
    .fit.after_merging = 1,
    .fit.after_splitting = 3,
    .fit.last_em = 4,
    /* Enough to take the method's own shapes. With more, Gaussians would follow the outliers. */
    .fit.refit = 3,
    /* The search ends when splitting and merging only undo each other. */
    .fit.fewest_rounds = 2,
    .fit.most_rounds = 24,
    .fit.least_growth = 1.05,
    .fit.clear_split = 4,
    /* Neurons lie some 4 deviations apart or more, so shorter paths cannot meet. */
    .fit.far_drift = 2,
    /* A few dozen spikes cannot fill a covariance of their own. */
    .fit.shrinkage = 3,
    /* Overlapping spikes come nearer than this, and artefacts do not. */
    .fit.outlier_distance = 200,

    /* Fewer rows lie together by chance. */
    .prune.fewest_rows = 15,
    /* If the rows vary more than this, the covariance comes from the prior and does not fit
     * them. */
    .prune.most_variance = 2,
    /* Such tails are mostly overlapping spikes, which the neurons' own components label better. */
    .prune.tail_width = 0.15,
    .prune.tail_share = 0.02,
    .prune.tail_loss = 12,

    /* Components that share no rows need no test. */
    .merge.neighbours = 3,
    .merge.least_overlap = 1e-4,
    /* A component waits a round for a partner that overlaps it this much. */
    .merge.close_overlap = 0.15,
    /* One component would fit two that lie further apart badly, so those only share a unit. */
    .merge.most_separation = 4.5,
    /* Any cloud can be cut into pieces that look like two peaks when taken two at a time, because
     * the rows between them belong to other pieces. Such pieces lose this much to the others. */
    .merge.most_lost_share = 0.2,

    /* A new component has some rows to spare before it would be pruned. */
    .split.fewest_rows = 25,
    /* The trial only has to show the cut. The whole mixture is fitted afterwards. */
    .split.most_trial_rows = 3000,
    .split.trial_iterations = 4,
    /* Equal halves soon reach a part with over a quarter of the rows, which gives this skew. */
    .split.least_skew = 1,
    /* A neuron with a twentieth of the rows, 3 deviations from the others, widens them by 1.4. */
    .split.least_skewed_widening = 1.3,
    /* The skew is then known to within 0.15. Farther rows are mostly overlapping spikes. */
    .split.skew_rows = 1000,
    .split.skew_reach = 4,

    /* Components that exchange neurons 4 deviations apart each end 2 from their means, in opposite
     * directions. They widen too, which shortens those distances. */
    .paths.least_reach = 1,
    .paths.least_relative_reach = 2,
    .paths.least_overlap = 0.03,
    /* A neuron with a quarter of the rows, 3 deviations from the others, widens them by 2.7. */
    .paths.least_widening = 2,
    /* Smaller gains come from the iterations and not from the paths. */
    .paths.least_gain = 10,
    .paths.iterations = 3,

    /* A group 4 deviations from a component has nearly all its rows in the farthest quarter. */
    .outlier_cluster.share = 0.25,
    .outlier_cluster.extra_rows = 50,
    .outlier_cluster.most_rows = 1000,
    /* One of the seeds is likely to fall in a group that has a twentieth of the far rows. */
    .outlier_cluster.seeds = 48,
    .outlier_cluster.shifts = 4,
    /* This leaves out 93% of unrelated rows, and few of the group's. */
    .outlier_cluster.least_cosine = 1.5,

    /* Two equal Gaussians show a dip from 2 up. Bare features get no allowance for a neuron's own
     * variation, and so need more. */
    .test.least_separation = 2,
    .test.least_bare_separation = 2.5,
    /* Peaks this far apart need no histogram. */
    .test.clear_separation = 6,
    .test.histogram_margin = 5,
    /* The line is chosen to favour the split, and more so if one part has few rows to hold it. With
     * few rows in all, the features were chosen to favour it too. */
    .test.chance_gain = 10,
    .test.chance_per_dimension = 0.75,
    .test.chance_of_small_part = 0.5,
    .test.chance_of_small_sample = 3000,
    /* Smaller gains are too faint to matter, however significant they are. */
    .test.least_gain = 0.01,
    .test.least_gain_over_skewed = 0.005,
    /* A bump in the density that is not a second neuron still gets a component if it gains this
     * much. Without one, the component of a small neuron nearby would widen to fit it, and lose
     * that neuron. */
    .test.needed_gain = 0.02,
    /* Nearer components are pieces of one peak, which EM has been too slow to join. */
    .test.needed_separation = 1.1,
    /* One neuron often gives a skewed peak, so a mere shoulder counts for less. A weak neuron is
     * always a shoulder of the threshold's background, so that counts for more. */
    .test.shoulder_factor = 0.6,
    .test.above_background_factor = 1.4,
    /* Half a Gaussian has its median 0.9 above its edge, and a whole one has it 2.3 above its first
     * centile. */
    .test.cut_off_height = 1.3,
    /* Spike times decide close cases, and never clear ones. */
    .test.refractory_range = 0.9,

    /* Every neuron has the first gap, and those that do not burst have longer ones. */
    .refractory.lags = {0.002, 0.004, 0.008, 0.04},
    .refractory.gap_priors = {0.6, 0.2, 0.2},
    /* A group may be one neuron alone, or a neuron with others' spikes among its own. */
    .refractory.clean_share = 0.15,
    .refractory.contaminated_share = 0.5,
    /* Real spike trains are not Poisson, so no count is conclusive. */
    .refractory.most_log_odds = 6,

    /* The spikes of a burst are 2 to 10 ms apart. */
    .history.burst_interval = 0.012,
    .history.burst_deviations = 2,
    /* A step spoils one period, and so still leaves over 0.9 of the variance explained. */
    .history.periods = 16,
    .history.fewest_period_spikes = 10,
    .history.step_power = 4,
    /* A neuron that drives another is followed by less than this share of the other's spikes. */
    .history.least_dependence = 0.2,
    /* Full dependence allows half the height, or a third on one channel or in shape. */
    .history.variation = 4,

    /* In simulations such groups hold under a twentieth of their neuron's spikes, and lie 3 to 7
     * deviations from it. */
    .unite.satellite_ratio = 8,
    .unite.satellite_slope = 1.25,
    .unite.satellite_strength = 2.5,
    /* Two equal Gaussians overlap this much when 4.7 and 1.9 deviations apart. */
    .unite.least_overlap = 0.02,
    .unite.most_overlap = 0.35,
    /* Peaks that differ by a fifth then need 3.5 deviations. Anything from 1 to 4 scores alike. */
    .unite.overlap_per_contrast = 2,
    /* About those separations, the overlap falls as this power of the separation. */
    .unite.bias_power = 4,

    /* A rare neuron's rows are among the worst fitted, and a few of the seeds fall among them. */
    .rare.worst_share = 0.05,
    .rare.most_seeds = 2000,
    .rare.fewest_seed_rows = 4,
    .rare.shifts = 4,
    .rare.most_groups = 64,
    /* Heavy tails are symmetric, and neurons are not. */
    .rare.most_mirrored_share = 1.0 / 3,
    /* A group that stands beside a component, and not apart from it, is that neuron's tail. */
    .rare.least_strength = 2,
    /* A wider group is not a single neuron. */
    .rare.most_variance = 1.6,
    /* Only a small share of a neuron's spikes can collide with another's at any one lag. */
    .rare.collision_share = 0.02,
    .rare.collision_distance = 4,
};
