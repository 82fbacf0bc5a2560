sources += files(
  'detection_parameters.c',
  'intervals.c',
  'matrix.c',
  'rows.c',
  'source.c',
  'subsample.c',
)
