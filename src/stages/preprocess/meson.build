sources += files(
  'bad_channels.c',
  'band_pass.c',
  'calibrate.c',
  'channel_filters.c',
  'preprocess.c',
  'whitening.c',
)
