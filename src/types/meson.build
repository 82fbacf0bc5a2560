sources += files(
  'detection_parameters.c',
  'intervals.c',
  'matrix.c',
  'probe.c',
  'recording.c',
  'rows.c',
  'source.c',
  'subsample.c',
)
