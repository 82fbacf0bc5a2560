sources += files(
  'band_pass.c',
  'calibrate.c',
  'preprocess.c',
)
