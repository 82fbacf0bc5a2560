sources += files(
  'align_fit.c',
  'basis.c',
  'features.c',
  'neighbourhood.c',
  'quiet_rows.c',
  'temporal_basis.c',
  'variation.c',
)
