sources += files(
  'hit_rates.c',
  'isolation.c',
  'quality.c',
  'spike_trains.c',
  'verdict.c',
  'waveforms.c',
)
