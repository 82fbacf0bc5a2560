sources += files(
  'detection_parameters.c',
  'matrix.c',
  'rows.c',
  'source.c',
  'subsample.c',
)
