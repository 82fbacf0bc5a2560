sources += files(
  'comparison.c',
  'echoes.c',
  'refractory_gap.c',
  'stitch.c',
  'template_interpolation.c',
)
