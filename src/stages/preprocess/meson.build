sources += files(
  'bad_channels.c',
  'band_pass.c',
  'calibrate.c',
  'channel_filters.c',
  'faults.c',
  'mains.c',
  'mains_search.c',
  'noise_tracker.c',
  'preprocess.c',
  'sample_artefacts.c',
  'survey.c',
  'whitening.c',
)
