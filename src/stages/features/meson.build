sources += files(
  'align.c',
  'align_fit.c',
  'basis.c',
  'features.c',
  'variation.c',
)
