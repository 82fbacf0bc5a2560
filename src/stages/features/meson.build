sources += files(
  'align_fit.c',
  'basis.c',
  'features.c',
  'neighbourhood.c',
  'temporal_basis.c',
  'variation.c',
)
