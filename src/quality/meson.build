sources += files(
  'chi_square.c',
  'compare.c',
  'compare_spikes.c',
  'hit_rates.c',
  'isolation.c',
  'matching.c',
  'quality.c',
  'spreads.c',
  'trains.c',
  'verdict.c',
  'waveforms.c',
)
