sources += files(
  'comparison.c',
  'field.c',
  'refractory_gap.c',
  'stitch.c',
)
