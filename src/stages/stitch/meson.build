sources += files(
  'comparison.c',
  'refractory_gap.c',
  'stitch.c',
  'template_interpolation.c',
)
