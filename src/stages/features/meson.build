sources += files(
  'align_fit.c',
  'basis.c',
  'features.c',
  'variation.c',
)
