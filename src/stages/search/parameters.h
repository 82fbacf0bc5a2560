/* Every threshold of the search, with its unit. parameters.c gives the values and their reasons.
 * A separation is a distance between two means, in the standard deviations of their rows. */
#pragma once

enum { REFRACTORY_GAPS = 3 };

struct sample_parameters {
    int most_rows;
    int run_rows;                      /* consecutive rows that are taken together */
    int thinning, fewest_thinned_rows; /* for a thin start: one row in so many is kept */
    int fewest_epoch_rows;             /* in an epoch of a drifting mixture */
    double dead_time_quantile;         /* of the intervals between spikes */
    double threshold_quantile;         /* of the heights of their peaks */
};

struct fit_parameters {
    int most_first_components, rows_per_first_component;
    int first_lloyd, first_em, after_drift, after_merging, after_splitting,
        last_em;                    /* iterations */
    int refit;                      /* iterations of another method than the t-mixture */
    int fewest_rounds, most_rounds; /* of splitting */
    double least_growth;            /* the factor by which a round must raise the components */
    double clear_split;             /* after a split of this strength, any growth is enough */
    double far_drift;               /* deviations from a path's mean */
    double shrinkage;               /* rows per dimension that the pooled covariance counts as */
    double outlier_distance;        /* squared deviations, beyond their mean */
};

struct prune_parameters {
    int fewest_rows;
    double most_variance; /* of the rows, as a multiple of their component's covariance */

    /* A component that holds only the tails of others is wide, small and little needed. */
    double tail_width; /* logarithm of its deviation over the typical one */
    double tail_share; /* of all the rows */
    double tail_loss;  /* log-likelihood per row that its removal costs */
};

struct merge_parameters {
    int neighbours;                      /* that each component is tested against */
    double least_overlap, close_overlap; /* shared rows, over the geometric mean of the sizes */
    double most_separation;
    double most_lost_share; /* of a component's rows, to components other than its partner */
};

struct split_parameters {
    int fewest_rows; /* in either part */
    int most_trial_rows, trial_iterations;

    /* A cut is unequal if a component is both wide and skewed along it. */
    double least_skewed_widening; /* its variance, over one neuron's */
    double least_skew;
    int skew_rows;     /* on which that is measured */
    double skew_reach; /* deviations at which they are clipped */
};

struct paths_parameters {
    double least_reach,
        least_relative_reach; /* deviations from a mean, or from a mean difference */
    double least_overlap;     /* shared rows, over the geometric mean of the sizes */
    double least_widening;    /* the variance of a component to split, over one neuron's */
    double least_gain;        /* in log-likelihood */
    int iterations;
};

struct outlier_cluster_parameters {
    double share; /* of a component's rows that are searched, the farthest first */
    int extra_rows, most_rows;
    int seeds, shifts;
    double least_cosine; /* in deviations of the cosine between two random directions */
};

struct test_parameters {
    double least_separation, least_bare_separation; /* for waveforms, and for bare features */
    double clear_separation;
    double histogram_margin; /* deviations beyond either mean */

    /* The log-likelihood that two peaks gain by chance is the sum of four terms. */
    double chance_gain;
    double chance_per_dimension;
    double chance_of_small_part;   /* times dimensions squared, over the smaller part's rows */
    double chance_of_small_sample; /* over the sample's rows */

    double least_gain;             /* log-likelihood per row of the smaller part */
    double needed_gain;            /* log-likelihood per row of both */
    double needed_separation;      /* as a multiple of the least separation */
    double least_gain_over_skewed; /* log-likelihood per row of both */
    double shoulder_factor, above_background_factor; /* of the separation */
    double cut_off_height;   /* deviations from the threshold to a group's median height */
    double refractory_range; /* of the logarithm of the separation */
};

struct refractory_parameters {
    double lags[REFRACTORY_GAPS + 1]; /* seconds: the gaps, and the longest lag that is counted */
    double gap_priors[REFRACTORY_GAPS];
    double clean_share, contaminated_share; /* of the pairs that chance would put in a gap */
    double most_log_odds;
};

struct history_parameters {
    double burst_interval;   /* seconds */
    double burst_deviations; /* of a Poisson count, which are put down to chance */
    int periods, fewest_period_spikes;
    double step_power;       /* to which the share of variance that the periods explain is raised */
    double least_dependence; /* from 0 to 1 */
    double variation;        /* multiples of a neuron's usual variation that full dependence adds */
};

struct unite_parameters {
    double satellite_ratio;    /* of two sizes, from which the smaller needs a stronger test */
    double satellite_slope;    /* strength for each factor of e beyond that ratio */
    double satellite_strength; /* the most that is needed */

    /* The rows that two units may lose to each other, over the geometric mean of their sizes. */
    double least_overlap, most_overlap;
    double overlap_per_contrast; /* times the square of the contrast between their peaks */
    double bias_power;           /* of cluster.split_bias's factor, by which the limit grows */
};

struct rare_parameters {
    double worst_share; /* of all the rows */
    int most_seeds, fewest_seed_rows, shifts, most_groups;
    double most_mirrored_share; /* of a group's rows */
    double least_strength;      /* of the split test */
    double most_variance;       /* of the rows, as a multiple of the pooled covariance */
    double collision_share;     /* of the smaller of two neurons' spikes */
    double collision_distance;  /* deviations of the noise */
};

struct search_parameters {
    struct sample_parameters sample;
    struct fit_parameters fit;
    struct prune_parameters prune;
    struct merge_parameters merge;
    struct split_parameters split;
    struct paths_parameters paths;
    struct outlier_cluster_parameters outlier_cluster;
    struct test_parameters test;
    struct refractory_parameters refractory;
    struct history_parameters history;
    struct unite_parameters unite;
    struct rare_parameters rare;
};

/* One set of values serves all data. */
extern const struct search_parameters search_parameters;
