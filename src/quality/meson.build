sources += files(
  'chi_square.c',
  'isolation.c',
  'quality.c',
  'spreads.c',
  'trains.c',
  'verdict.c',
  'waveforms.c',
)
